package scheduler

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/clew-project/clew/internal/model"
)

func malformed(format string, args ...any) *RequestError {
	return &RequestError{Bound: Malformed, Message: "Invalid resource request: " + fmt.Sprintf(format, args...)}
}

// MaximumAllocation returns the largest container that a queue, or with "" the cluster, grants.
// It is no larger than the largest node.
func (s *Scheduler) MaximumAllocation(queue string) model.Resources {
	q, _ := s.lookup(queue)
	return s.maximumIn(q)
}

func (s *Scheduler) configuredMaximum(q *queue) (most model.Resources) {
	for t := range s.conf.Types {
		most[t] = min(cmp.Or(s.conf.Maximum[t], maxAmount), maxAmount)
		if q != nil && q.maxAllocation[t] > 0 {
			most[t] = min(most[t], q.maxAllocation[t])
		}
	}
	return most
}

func (s *Scheduler) maximumIn(q *queue) model.Resources {
	if s.paused || s.largest[model.Memory] == 0 {
		return s.configuredMaximum(q)
	}
	return s.configuredMaximum(q).Min(s.largest)
}

// normalize returns the size of the container that a request for size gets.
func (s *Scheduler) normalize(q *queue, size model.Resources) (model.Resources, error) {
	if err := s.checkAmount(size); err != nil {
		return size, malformed("%v", err)
	}
	most := s.maximumIn(q)
	for t := range s.conf.Types {
		if size[t] > most[t] {
			return size, s.overMaximum(q, size, most, t)
		}
	}
	return s.round(size, most), nil
}

func (s *Scheduler) round(size, most model.Resources) (rounded model.Resources) {
	rounded[model.VCores] = 1
	for t := range s.types {
		step := cmp.Or(s.conf.Increment[t], s.conf.Minimum[t])
		rounded[t] = min(roundUp(max(size[t], s.conf.Minimum[t]), step), most[t])
	}
	// A container of no size would fit without end.
	rounded[model.Memory] = max(1, rounded[model.Memory])
	return rounded
}

func (s *Scheduler) overMaximum(q *queue, size, most model.Resources, t int) error {
	types := s.conf.Types
	e := &RequestError{Asked: size, Most: most}
	// Frameworks match on the words of this message.
	e.Message = fmt.Sprintf("Invalid resource request! Cannot allocate containers as requested resource is greater than "+
		"maximum allowed allocation. Requested resource type=[%s], Requested resource=%s, maximum allowed allocation=%s",
		types[t].Name, types.Format(size), types.Format(most))
	clusterKey, nodeKey := "yarn.resource-types."+types[t].Name+".maximum-allocation", "yarn.nodemanager.resource-type."+types[t].Name
	switch t {
	case model.Memory:
		clusterKey, nodeKey = "yarn.scheduler.maximum-allocation-mb", "yarn.nodemanager.resource.memory-mb"
	case model.VCores:
		clusterKey, nodeKey = "yarn.scheduler.maximum-allocation-vcores", "yarn.nodemanager.resource.cpu-vcores"
	}
	switch {
	case most[t] < s.configuredMaximum(q)[t]:
		e.Bound, e.Fix = LargestNode, "The largest node sets this limit: ask for less, or raise "+nodeKey+" on a node"
	case most[t] < s.configuredMaximum(nil)[t]:
		e.Bound, e.Fix = QueueMaximum, "The queue sets this limit: ask for less, or raise "+
			s.key(q.path, "maximum-allocation", "maxContainerAllocation")
	default:
		e.Bound, e.Fix = ClusterMaximum, "The cluster sets this limit: ask for less, or raise "+clusterKey
	}
	return e
}

// partitionFor returns the partition that an expression names, if a queue may ask for it.
func (s *Scheduler) partitionFor(q *queue, expression string) (*pool, error) {
	name := strings.TrimSpace(expression)
	p := s.pool(name)
	if p != nil && q.mayUse(name) {
		return p, nil
	}
	e := &RequestError{Bound: BadPartition}
	switch {
	case strings.Contains(name, "&&"):
		e.Message = fmt.Sprintf("Invalid resource request: the label expression %q names more than one partition", name)
	case p == nil:
		e.Message = fmt.Sprintf("Invalid resource request: the cluster has no partition %q", name)
		e.Fix = "Add it with rmadmin -addToClusterNodeLabels"
	default:
		e.Message = fmt.Sprintf("Invalid resource request, queue=%s doesn't have permission to access partition %s", q.path, name)
		e.Fix = "Add it to " + s.key(q.path, "accessible-node-labels", "the partitions")
	}
	return nil, e
}
