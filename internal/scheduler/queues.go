package scheduler

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/clew-project/clew/internal/model"
)

type queue struct {
	parent     *queue
	tally      Tally // beside parent, as each grant and release counts in it
	name, path string
	serial     int64
	children   []*queue
	leaf, auto bool
	conf       *QueueConfig
	settings
	shares []*queueShare // by partition

	apps    map[model.AppID]*app // of a leaf
	members map[string]*member   // of a leaf

	appCount, running, active int // in the subtree: submitted, within the limits on running, and admitted
}

// settings are a queue's Settings with inheritance and defaults applied.
type settings struct {
	order                             Order
	metered                           bool // it or a queue above it goes by past usage
	placement                         Placement
	sizeBasedWeight                   bool
	weight                            float64
	minUserPercent, userFactor        float64
	amShare                           float64
	maxRunning                        int
	maxAllocation                     model.Resources
	partitions                        []string
	defaultPartition                  string
	defaultPriority                   int32
	maxLifetime, defaultLifetime      time.Duration
	stopped                           bool
	noPreemption, noPreemptionWithin  bool
	spareAMs                          bool
	minShareTimeout, fairShareTimeout time.Duration // negative is never
	fairShareThreshold                float64
}

// resolve works out the settings of a queue below one with the given settings, or of root if there are none.
func (c *Config) resolve(q *QueueConfig, parent *settings) settings {
	d, amShare, maxRunning := &c.Defaults, 0.1, or(noLimit, c.Defaults.MaxRunningApps)
	if c.Kind == Fair {
		amShare = 0.5
	}
	if parent == nil {
		maxRunning = noLimit
		parent = &settings{
			maxAllocation: d.MaxAllocation, partitions: []string{"*"}, defaultPartition: or("", d.DefaultPartition),
			maxLifetime: or(0, d.MaxLifetime), defaultLifetime: or(0, d.DefaultLifetime),
			noPreemption: or(false, d.NoPreemption), noPreemptionWithin: or(false, d.NoPreemptionWithin),
			spareAMs: or(false, d.SpareAMs), fairShareThreshold: or(0.5, d.FairShareThreshold),
			minShareTimeout: or(-1, d.MinShareTimeout), fairShareTimeout: or(-1, d.FairShareTimeout),
		}
	}
	set := settings{
		order:              c.orderOf(q, parent.order),
		sizeBasedWeight:    or(false, q.SizeBasedWeight, d.SizeBasedWeight),
		weight:             or(1, q.Weight, d.Weight),
		minUserPercent:     or(100, q.MinUserPercent, d.MinUserPercent),
		userFactor:         or(1, q.UserLimitFactor, d.UserLimitFactor),
		amShare:            or(amShare, q.AMShare, d.AMShare),
		maxRunning:         or(maxRunning, q.MaxRunningApps),
		partitions:         parent.partitions,
		defaultPartition:   or(parent.defaultPartition, q.DefaultPartition),
		defaultPriority:    or(0, q.DefaultPriority, d.DefaultPriority),
		maxLifetime:        max(0, or(parent.maxLifetime, q.MaxLifetime)),
		defaultLifetime:    max(0, or(parent.defaultLifetime, q.DefaultLifetime)),
		stopped:            parent.stopped || q.Stopped,
		noPreemption:       or(parent.noPreemption, q.NoPreemption) || c.Kind == Fair && parent.noPreemption,
		noPreemptionWithin: or(parent.noPreemptionWithin, q.NoPreemptionWithin),
		spareAMs:           or(parent.spareAMs, q.SpareAMs),
		minShareTimeout:    or(parent.minShareTimeout, q.MinShareTimeout),
		fairShareTimeout:   or(parent.fairShareTimeout, q.FairShareTimeout),
		fairShareThreshold: or(parent.fairShareThreshold, q.FairShareThreshold),
	}
	set.metered, set.placement = parent.metered || set.order == OrderPastUsage, parent.placement
	for t := range set.maxAllocation {
		set.maxAllocation[t] = cmp.Or(q.MaxAllocation[t], parent.maxAllocation[t])
	}
	if q.Partitions != nil {
		set.partitions = q.Partitions
	}
	return set
}

func (c *Config) orderOf(q *QueueConfig, above Order) Order {
	switch {
	case q.Order != OrderDefault:
		return q.Order
	case c.suits(c.Defaults.Order, q.isLeaf()):
		return c.Defaults.Order
	case c.Kind == Fair:
		return OrderFair
	case q.isLeaf():
		return OrderFIFO
	}
	return cmp.Or(above, OrderUtilization)
}

func (c *Config) suits(o Order, leaf bool) bool {
	switch o {
	case OrderUtilization, OrderPriorityUtilization:
		return !leaf && c.Kind != Fair
	case OrderFIFO:
		return leaf
	case OrderFair, OrderDRF:
		return leaf || c.Kind == Fair
	case OrderPastUsage:
		return true
	}
	return false
}

func (c *Config) runningLimit(user string) int {
	if limit, ok := c.UserMaxRunningApps[user]; ok {
		return limit
	}
	return or(noLimit, c.DefaultUserMaxRunningApps)
}

func (q *QueueConfig) isLeaf() bool { return !q.Parent && len(q.Children) == 0 && q.AutoCreate == nil }

func (set *settings) mayUse(partition string) bool {
	return partition == "" || slices.Contains(set.partitions, "*") || slices.Contains(set.partitions, partition)
}

// lifetime returns the lifetime that an application gets when it asks for one, or for none with 0.
func (set *settings) lifetime(asked time.Duration) time.Duration {
	if asked <= 0 {
		asked = set.defaultLifetime
	}
	if set.maxLifetime > 0 && (asked == 0 || asked > set.maxLifetime) {
		return set.maxLifetime
	}
	return asked
}

// keeps reports whether a leaf of the running tree would still be a leaf under this configuration.
func (c *Config) keeps(q *queue) bool {
	conf, rest := &c.Root, strings.Split(q.path, ".")[1:]
	for len(rest) > 0 {
		i := slices.IndexFunc(conf.Children, func(child QueueConfig) bool { return child.Name == rest[0] })
		if i < 0 {
			return (q.auto || c.Kind == Fair) && len(rest) <= c.creatableLevels(conf)
		}
		conf, rest = &conf.Children[i], rest[1:]
	}
	return conf.isLeaf()
}

// rebuildTree makes the tree match the configuration. Queues that stay keep their applications and their sums.
func (s *Scheduler) rebuildTree() {
	var before []*queue
	if s.root != nil {
		before = slices.Collect(s.root.subtree())
	}
	old := s.queues
	s.queues, s.named = map[string]*queue{}, map[string][]*queue{}
	s.conf.Root.Parent = true
	s.root = s.graft(nil, &s.conf.Root, old)
	for _, q := range before {
		if s.queues[q.path] == nil && (q.auto || q.appCount > 0) {
			if parent := s.queues[q.parent.path]; parent != nil && s.mayCreate(parent, q.leaf) {
				s.graft(parent, s.conf.template(parent, q.name, q.leaf), old).auto = true
			}
		}
		if s.queues[q.path] != q || !q.auto {
			delete(s.idle, q)
		}
	}
}

func (s *Scheduler) graft(parent *queue, conf *QueueConfig, old map[string]*queue) *queue {
	q := s.conf.sketch(parent, conf)
	if kept := old[q.path]; kept != nil && kept.leaf == q.leaf {
		kept.conf, kept.settings, kept.children, kept.auto = conf, q.settings, nil, false
		q = kept
	} else {
		q.serial, q.apps, q.members = s.nextSerial(), map[model.AppID]*app{}, map[string]*member{}
		for _, p := range s.pools {
			s.addShare(q, p)
		}
	}
	if parent != nil {
		parent.children = append(parent.children, q)
	}
	if q.metered {
		s.ledger.on, s.ledger.due = true, time.Time{}
	}
	s.queues[q.path] = q
	s.named[q.name] = append(s.named[q.name], q)
	for i := range conf.Children {
		s.graft(q, &conf.Children[i], old)
	}
	return q
}

// sketch returns a queue that is not yet part of the tree.
func (c *Config) sketch(parent *queue, conf *QueueConfig) *queue {
	q := &queue{name: conf.Name, path: conf.Name, parent: parent, conf: conf}
	if parent == nil {
		q.settings = c.resolve(conf, nil)
	} else {
		q.path, q.leaf, q.settings = parent.path+"."+conf.Name, conf.isLeaf(), c.resolve(conf, &parent.settings)
	}
	if placement, given := c.Placements[q.path]; given {
		q.placement = placement
	}
	return q
}

// subtree yields a queue and then all below it, each parent before its children.
func (q *queue) subtree() iter.Seq[*queue] {
	return func(yield func(*queue) bool) { q.walk(yield) }
}

func (q *queue) walk(yield func(*queue) bool) bool {
	if !yield(q) {
		return false
	}
	for _, child := range q.children {
		if !child.walk(yield) {
			return false
		}
	}
	return true
}

// lookup finds a queue by its path, its path below root, or its short name if that is unique.
func (s *Scheduler) lookup(name string) (q *queue, ambiguous bool) {
	if q = s.queues[name]; q != nil {
		return q, false
	}
	if s.conf.Kind == Fair || strings.Contains(name, ".") {
		return s.queues[rootName+"."+name], false
	}
	if named := s.named[name]; len(named) == 1 {
		return named[0], false
	}
	return nil, len(s.named[name]) > 1
}

// IsAdmin reports whether a user administers the cluster, as everyone does with ACLs off. That gives no right on a queue.
func (s *Scheduler) IsAdmin(user User) bool { return !s.conf.ACLsEnabled || s.conf.Admins.Allows(user) }

// Allowed reports whether a queue's ACLs give a user a right. An administrator of a queue may also submit to it.
// For a queue that no longer exists, its nearest ancestor answers.
func (s *Scheduler) Allowed(user User, queue string, right Right) bool {
	q, _ := s.lookup(queue)
	for q == nil && strings.Contains(queue, ".") {
		queue = queue[:strings.LastIndexByte(queue, '.')]
		q = s.queues[queue]
	}
	return s.allowed(user, q, right)
}

func (s *Scheduler) allowed(user User, q *queue, right Right) bool {
	// As in YARN, Fair checks a submission even with ACLs off.
	if !s.conf.ACLsEnabled && (s.conf.Kind != Fair || right != SubmitApps) {
		return true
	}
	for ; q != nil; q = q.parent {
		unset := ACL{Everyone: q.parent == nil}
		if or(unset, q.conf.AdminACL).Allows(user) || right == SubmitApps && or(unset, q.conf.SubmitACL).Allows(user) {
			return true
		}
	}
	return false
}

func (s *Scheduler) userWeight(q *queue, user string) float64 {
	for ; q != nil; q = q.parent {
		if weight, ok := q.conf.UserWeights[user]; ok {
			return weight
		}
	}
	if weight, ok := s.conf.Defaults.UserWeights[user]; ok {
		return weight
	}
	return 1
}
