package queueconf

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/clew-project/clew/internal/lazy"
	"github.com/clew-project/clew/internal/model"
	"github.com/clew-project/clew/internal/scheduler"
)

const (
	labelsSetting = "accessible-node-labels"
	policyClasses = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.policy."
)

var (
	capacityOrders = map[string]scheduler.Order{
		"": scheduler.OrderDefault, "fifo": scheduler.OrderFIFO, "fifo-for-pending-apps": scheduler.OrderFIFO, "fifo-with-partitions": scheduler.OrderFIFO,
		pastUsageName: scheduler.OrderPastUsage,
		"fair":        scheduler.OrderFair, "utilization": scheduler.OrderUtilization, "priority-utilization": scheduler.OrderPriorityUtilization,
		policyClasses + "fifoorderingpolicy": scheduler.OrderFIFO, policyClasses + "fifoorderingpolicyforpendingapps": scheduler.OrderFIFO,
		policyClasses + "fifoorderingpolicywithexclusivepartitions": scheduler.OrderFIFO, policyClasses + "fairorderingpolicy": scheduler.OrderFair,
	}
	priorityACLPattern = lazy.Regexp(`\[([^]]*)]`)
)

func (c *capacityReader) readQueue(name, path string, depth int) scheduler.QueueConfig {
	s := c.scope(path)
	queue := c.readSettings(s)
	queue.Name, queue.AutoCreate, queue.Reservable = name, c.readAutoCreate(path, depth), c.readReservable(s)
	if depth == 0 {
		queue.Allotments = nil // root has the whole of every partition, whatever its keys say
		if len(queue.Partitions) > 0 && queue.Partitions[0] != "*" {
			c.warnAt(c.key(s, labelsSetting), "changes nothing: root may use every partition")
		}
		queue.Partitions = nil
	}
	key := c.key(s, "queues")
	if leafs := queue.Order == scheduler.OrderFIFO || queue.Order == scheduler.OrderFair; leafs && len(c.r.List(key)) > 0 {
		c.warnAt(c.key(s, "ordering-policy"), "changes nothing: a parent takes utilization or priority-utilization, and its leaves do not inherit this")
		queue.Order = scheduler.OrderDefault
	}
	for _, child := range c.r.List(key) {
		if c.queues++; c.queues > maxQueues || depth >= maxDepth {
			c.r.Fail(key, fmt.Sprintf("at most %d queues, nested at most %d deep", maxQueues, maxDepth))
			break
		}
		queue.Children = append(queue.Children, c.readQueue(child, path+"."+child, depth+1))
	}
	return queue
}

// readSettings reads what a queue and a template have in common.
func (c *capacityReader) readSettings(s scope) scheduler.QueueConfig {
	acl := func(key string) scheduler.ACL { return scheduler.ParseACL(c.r.ACL(key)) }
	queue := scheduler.QueueConfig{
		Allotments:           c.readAllotments(s),
		AllowZeroCapacitySum: c.flag(s, "allow-zero-capacity-sum"),
		PriorityACLs:         c.readPriorityACLs(s),
		Settings: scheduler.Settings{
			SizeBasedWeight:    optional(c, s, "ordering-policy.fair.enable-size-based-weight", c.r.Bool),
			MinUserPercent:     optional(c, s, "minimum-user-limit-percent", c.r.Float),
			UserLimitFactor:    optional(c, s, "user-limit-factor", c.r.Float),
			AMShare:            optional(c, s, "maximum-am-resource-percent", c.r.Float),
			MaxRunningApps:     optional(c, s, "max-parallel-apps", c.r.Int),
			MaxAllocation:      c.readMaxAllocation(s),
			DefaultPriority:    optional(c, s, "default-application-priority", c.int32),
			MaxLifetime:        c.lifetime(s, "maximum-application-lifetime"),
			DefaultLifetime:    c.lifetime(s, "default-application-lifetime"),
			NoPreemption:       optional(c, s, "disable_preemption", c.r.Bool),
			NoPreemptionWithin: optional(c, s, "intra-queue-preemption.disable_preemption", c.r.Bool),
		},
	}
	assign(c, &queue.Priority, s, "priority", c.int32)
	if limit := optional(c, s, "maximum-applications", c.r.Int); limit != nil && *limit >= 0 {
		queue.MaxApps = limit
	}
	// For these four a blank value means something: nobody, no partition, the default partition.
	if key := c.key(s, "acl_submit_applications"); key != "" {
		queue.SubmitACL = new(acl(key))
	}
	if key := c.key(s, "acl_administer_queue"); key != "" {
		queue.AdminACL = new(acl(key))
	}
	if key := c.key(s, labelsSetting); key != "" {
		queue.Partitions = append([]string{}, c.r.List(key)...)
	}
	if key := c.key(s, "default-node-label-expression"); key != "" {
		queue.DefaultPartition = new(c.r.String(key))
	}

	var known bool
	if queue.Order, known = capacityOrders[strings.ToLower(c.text(s, "ordering-policy"))]; !known {
		c.r.Fail(c.key(s, "ordering-policy"), "fifo or fair for a leaf, utilization or priority-utilization for a parent, or past-usage")
	}
	switch strings.ToUpper(c.text(s, "state")) {
	case "", "RUNNING":
	case "STOPPED":
		queue.Stopped = true
	default:
		c.r.Fail(c.key(s, "state"), "RUNNING or STOPPED")
	}
	for _, rest := range c.below(s, "user-settings.") {
		if user, ok := strings.CutSuffix(rest, ".weight"); ok {
			if queue.UserWeights == nil {
				queue.UserWeights = map[string]float64{}
			}
			queue.UserWeights[user] = c.r.Float(c.key(s, "user-settings."+rest))
		}
	}
	return queue
}

func (c *capacityReader) int32(key string) int32 { return int32(c.r.Int(key)) }

func (c *capacityReader) readAllotments(s scope) map[string]scheduler.Allotment {
	allotments := map[string]scheduler.Allotment{}
	if allotment, found := c.readAllotment(s, ""); found {
		allotments[""] = allotment
	}
	for _, rest := range c.below(s, labelsSetting+".") {
		label, _, _ := strings.Cut(rest, ".")
		prefix := labelsSetting + "." + label + "."
		allotment, found := c.readAllotment(s, prefix)
		if allotment.AMShare = optional(c, s, prefix+"maximum-am-resource-percent", c.r.Float); found || allotment.AMShare != nil {
			allotments[label] = allotment
		}
	}
	return allotments
}

func (c *capacityReader) readAllotment(s scope, prefix string) (allotment scheduler.Allotment, found bool) {
	amounts := func(key string) scheduler.Amounts {
		parsed, err := parseCapacity(c.Types, c.r.String(key), func(name string) {
			c.warnAt(key, "has "+name+", which changes nothing: it is not among yarn.resource-types")
		})
		if err != nil {
			c.r.Fail(key, fmt.Sprintf("a percentage such as 40, a weight such as 2w, or [memory=10240,vcores=8]: %v", err))
		}
		return parsed
	}
	assign(c, &allotment.Capacity, s, prefix+"capacity", amounts)
	assign(c, &allotment.Maximum, s, prefix+"maximum-capacity", amounts)
	if allotment.Maximum == scheduler.Uniform(scheduler.Percent, -1) {
		allotment.Maximum = scheduler.Amounts{}
	}
	return allotment, allotment.Capacity != scheduler.Amounts{} || allotment.Maximum != scheduler.Amounts{}
}

func (c *capacityReader) readMaxAllocation(s scope) (largest model.Resources) {
	assign(c, &largest[model.Memory], s, "maximum-allocation-mb", c.r.Int64)
	assign(c, &largest[model.VCores], s, "maximum-allocation-vcores", c.r.Int64)
	assign(c, &largest, s, "maximum-allocation", func(key string) model.Resources {
		amounts, err := parseTyped(c.Types, c.r.String(key), scheduler.Percent, nil)
		if err == nil {
			largest, err = absolute(amounts)
		}
		if err != nil {
			c.r.Fail(key, fmt.Sprintf("amounts such as memory-mb=4096,vcores=2: %v", err))
		}
		return largest
	})
	return largest.Max(model.Resources{}) // -1 inherits
}

// readPriorityACLs reads entries such as [user=ann,bob group=ops max_priority=5 default_priority=2].
func (c *capacityReader) readPriorityACLs(s scope) (acls []scheduler.PriorityACL) {
	const setting = "acl_application_max_priority"
	text := c.text(s, setting)
	entries := priorityACLPattern().FindAllStringSubmatch(text, -1)
	valid := len(entries) > 0 || text == "" || text == "*"
	for _, entry := range entries {
		fields := map[string]string{"default_priority": "0"}
		for field := range strings.FieldsSeq(entry[1]) {
			name, value, _ := strings.Cut(field, "=")
			fields[strings.ToLower(name)] = value
		}
		most, badMost := strconv.ParseInt(fields["max_priority"], 10, 32)
		usual, badUsual := strconv.ParseInt(fields["default_priority"], 10, 32)
		valid = valid && badMost == nil && badUsual == nil
		acls = append(acls, scheduler.PriorityACL{ACL: scheduler.ParseACL(fields["user"] + " " + fields["group"]), Max: int32(most), Default: int32(usual)})
	}
	if !valid {
		c.r.Fail(c.key(s, setting), "entries such as [user=ann group=ops max_priority=5 default_priority=2]")
	}
	return acls
}
