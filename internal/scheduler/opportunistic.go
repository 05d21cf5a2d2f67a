package scheduler

import (
	"cmp"
	"fmt"

	"github.com/clew-project/clew/internal/model"
)

// Opportunistic containers count against no queue and no node, so the scheduler does not hold them.
// It only lends its rules and its series of ids, and takes one in when it is promoted.

// CheckOpportunistic returns the size and the partition that a request gets.
func (s *Scheduler) CheckOpportunistic(attempt model.AttemptID, r Request) (model.Resources, string, error) {
	a, err := s.runningAttempt(attempt)
	if err != nil {
		return r.Size, "", err
	}
	w, err := s.checkWish(a, r.Size, r.Count, r.Partition, false)
	if err != nil || w.pool == nil {
		return w.size, "", err
	}
	return w.size, w.pool.Name, nil
}

// NewContainerID takes the next id of a running attempt.
func (s *Scheduler) NewContainerID(attempt model.AttemptID) (model.ContainerID, error) {
	a, err := s.runningAttempt(attempt)
	if err != nil {
		return model.ContainerID{}, err
	}
	a.granted++
	return model.NewContainerID(attempt, s.epoch, a.granted), nil
}

// MinimumAllocation returns the smallest container, and the steps in which sizes rise.
func (s *Scheduler) MinimumAllocation() (least, step model.Resources) {
	for t := range s.conf.Types {
		step[t] = cmp.Or(s.conf.Increment[t], s.conf.Minimum[t])
	}
	return s.conf.Minimum, step
}

// Promote takes in a container with no size, and has it grow to its own: so it waits for room on its node and in
// its queue, as an increase does. Schedule reports it as Resized.
func (s *Scheduler) Promote(spec Container) error {
	a, err := s.app(spec.ID.App())
	n := s.nodes[spec.Node]
	switch {
	case err != nil:
		return err
	case n == nil:
		return fmt.Errorf("%w %s", ErrUnknownNode, spec.Node)
	case s.container(spec.ID) != nil: // it is waiting already, or was for an earlier attempt
		return s.Resize(spec.ID, spec.Size)
	}
	c := s.start(spec.ID, container{
		share: s.shareOf(a, n.pool), node: n, version: spec.Version, locality: min(spec.Locality, OffSwitch),
		shape: &shape{priority: spec.Priority, requestID: spec.RequestID, tags: tagSet(spec.Tags)},
	})
	if err = s.Resize(spec.ID, spec.Size); err != nil {
		s.release(c)
	}
	return err
}
