// Package labels holds what administrators say of nodes: the cluster's partitions, and each node's partition and attributes.
package labels

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/clew-project/clew/internal/lazy"
	"github.com/clew-project/clew/internal/model"
)

const (
	// CentralPrefix begins the name of an attribute that an administrator sets, and NodePrefix one that a node reports.
	CentralPrefix = "rm.yarn.io"
	NodePrefix    = "nm.yarn.io"

	maxNameLength     = 255
	maxPartitions     = 1000
	maxNodeAttributes = 1000
)

var (
	partitionPattern = lazy.Regexp(`^[0-9a-zA-Z][\w-]*$`)
	attributePattern = lazy.Regexp(`^[0-9a-zA-Z][\w.-]*/[0-9a-zA-Z][\w-]*$`)
	valuePattern     = lazy.Regexp(`^([0-9a-zA-Z][\w.-]*)?$`)
)

// Attributes are values by full name, such as rm.yarn.io/os. A set of them is replaced, never changed.
type Attributes = map[string]string

// Labels never changes: each edit returns a new value. Its JSON is a stored format.
type Labels struct {
	Exclusive  map[string]bool       `json:"partitions,omitempty"` // whether each partition is exclusive
	Partitions map[string]string     `json:"nodes,omitempty"`      // by host, or by host:port, which wins
	Attributes map[string]Attributes `json:"attributes,omitempty"` // by host
}

func cloned[V any](m map[string]V) map[string]V {
	copied := make(map[string]V, len(m))
	maps.Copy(copied, m)
	return copied
}

// PartitionOf returns the partition that an administrator gave the node.
func (l Labels) PartitionOf(node model.NodeID) string {
	if partition, own := l.Partitions[node.String()]; own {
		return partition
	}
	return l.Partitions[node.Host]
}

// Has reports whether the cluster has the partition. It always has the default one, "".
func (l Labels) Has(partition string) bool {
	_, known := l.Exclusive[partition]
	return known || partition == ""
}

// AddPartition is no change for a partition that exists with the same exclusivity.
func (l Labels) AddPartition(name string, exclusive bool) (Labels, error) {
	switch was, known := l.Exclusive[name]; {
	case len(name) > maxNameLength || !partitionPattern().MatchString(name):
		return l, fmt.Errorf("the label is %.300q; want up to 255 letters, digits, - and _, beginning with a letter or a digit", name)
	case known && was != exclusive:
		return l, fmt.Errorf("label %s exists with exclusive=%t, which cannot be changed; remove it first", name, was)
	case !known && len(l.Exclusive) >= maxPartitions:
		return l, fmt.Errorf("the cluster already has %d labels, which is the limit", maxPartitions)
	}
	l.Exclusive = cloned(l.Exclusive)
	l.Exclusive[name] = exclusive
	return l, nil
}

// RemovePartition also returns the partition's nodes to the default one.
func (l Labels) RemovePartition(name string) (Labels, error) {
	if name == "" || !l.Has(name) {
		return l, l.unknown(name)
	}
	l.Exclusive, l.Partitions = cloned(l.Exclusive), cloned(l.Partitions)
	delete(l.Exclusive, name)
	for node, partition := range l.Partitions {
		if partition == name {
			l.Partitions[node] = ""
		}
	}
	return l, nil
}

func (l Labels) unknown(name string) error {
	return fmt.Errorf("the cluster has no label %.300q; it has [%s]", name, strings.Join(slices.Sorted(maps.Keys(l.Exclusive)), ", "))
}

// Assign puts nodes in partitions. Port 0 stands for every node of the host.
func (l Labels) Assign(partitions map[model.NodeID]string) (Labels, error) {
	next := cloned(l.Partitions)
	maps.DeleteFunc(next, func(name, _ string) bool {
		node, err := model.ParseNodeID(name)
		_, wholeHost := partitions[model.NodeID{Host: node.Host}]
		return err == nil && wholeHost
	})
	for node, partition := range partitions {
		if !l.Has(partition) {
			return l, l.unknown(partition)
		}
		if node.Port == 0 {
			next[node.Host] = partition
		} else {
			next[node.String()] = partition
		}
	}
	l.Partitions = next
	return l, nil
}

// Edit is what to do with the attributes given for a host.
type Edit uint8

// The edits of a host's attributes.
const (
	Replace Edit = iota
	Add
	Remove
)

// EditAttributes changes the attributes of each host.
func (l Labels) EditAttributes(edit Edit, hosts map[string]Attributes) (Labels, error) {
	next := cloned(l.Attributes)
	for host, given := range hosts {
		attributes := cloned(next[host])
		maps.DeleteFunc(attributes, func(name, _ string) bool {
			_, named := given[name]
			return named || edit == Replace
		})
		if edit != Remove {
			maps.Copy(attributes, given)
		}
		if err := CheckAttributes(attributes, CentralPrefix); err != nil {
			return l, fmt.Errorf("host %s: %w", host, err)
		}
		if next[host] = attributes; len(attributes) == 0 {
			delete(next, host)
		}
	}
	l.Attributes = next
	return l, nil
}

// CheckAttributes refuses a malformed attribute, and one with a prefix that belongs to the other source.
func CheckAttributes(attributes Attributes, prefix string) error {
	if len(attributes) > maxNodeAttributes {
		return fmt.Errorf("%d attributes are over the limit of %d", len(attributes), maxNodeAttributes)
	}
	for name, value := range attributes {
		if len(name) > len(prefix)+1+maxNameLength || len(value) > maxNameLength ||
			!attributePattern().MatchString(name) || !strings.HasPrefix(name, prefix+"/") || !valuePattern().MatchString(value) {
			return fmt.Errorf("attribute %.600q is %.300q; want the prefix %s, and up to 255 letters, digits, - and _ in its name and value", name, value, prefix)
		}
	}
	return nil
}
