package configcheck

import (
	"math"
	"path/filepath"

	"github.com/clew-project/clew/internal/conf"
	"github.com/clew-project/clew/internal/model"
	"github.com/clew-project/clew/internal/nodemanager"
	"github.com/clew-project/clew/internal/queueconf"
	"github.com/clew-project/clew/internal/resourcemanager/hostlist"
	"github.com/clew-project/clew/internal/scheduler"
)

// MaxNodes bounds the size of the cluster that a check assumes.
const MaxNodes = 1_000_000

const (
	usualMasterMB = 1024 // Spark's default; MapReduce's is larger
	usualAMShare  = 0.1
)

// checkSizes holds the scheduler's limits against a node that reads the same files.
func (r *Report) checkSizes(config *conf.Config, queues *queueconf.Queues, nodes int) {
	node, err := nodemanager.Offer(config, queues.Types)
	if err != nil {
		return // checkDaemons has reported it
	}
	detected := config.Reader().Bool("yarn.nodemanager.resource.detect-hardware-capabilities")
	for slot, keys := range []struct{ node, suffix string }{{"yarn.nodemanager.resource.memory-mb", "mb"}, {"yarn.nodemanager.resource.cpu-vcores", "vcores"}} {
		if detected && config.Reader().Int(keys.node) < 0 || slot == model.VCores && queues.Calculator == scheduler.MemoryOnly {
			continue
		}
		least, most := "yarn.scheduler.minimum-allocation-"+keys.suffix, "yarn.scheduler.maximum-allocation-"+keys.suffix
		if queues.Minimum[slot] > node[slot] {
			r.warn("allocation-exceeds-node", "%s: %s is %d, but a node offers %d (%s), so no container fits on one",
				placeOf(config, least, keys.node), least, queues.Minimum[slot], node[slot], keys.node)
		} else if queues.Maximum[slot] > node[slot] {
			r.warn("allocation-exceeds-node", "%s: %s is %d, but a node offers %d (%s), so the largest containers fit on none. Lower it, unless other nodes are larger",
				placeOf(config, most, keys.node), most, queues.Maximum[slot], node[slot], keys.node)
		}
		if slot == model.Memory {
			r.checkMasters(queues, node, countNodes(config, nodes))
		}
	}
}

// checkCalculator finds resource types that no container would be granted.
func (r *Report) checkCalculator(config *conf.Config, queues *queueconf.Queues) {
	const calculatorKey = queueconf.CapacityPrefix + "resource-calculator"
	if first := model.VCores + 1; len(queues.Types) > first && queues.Calculator == scheduler.MemoryOnly {
		r.warn("uncounted-type", "%s: the scheduler counts only memory, so a container that asks for %s gets none. Use the Capacity Scheduler with Hadoop's DominantResourceCalculator as %s, or the Fair Scheduler",
			placeOf(config, calculatorKey, "yarn.resource-types"), queues.Types[first].Name, calculatorKey)
	}
}

// placeOf returns the line of the first key that a file sets.
func placeOf(config *conf.Config, keys ...string) string {
	for _, key := range keys {
		if setting, _ := config.Get(key); config.IsSet(key) {
			return setting.Place()
		}
	}
	return filepath.Join(config.Dir(), "yarn-site.xml")
}

// countNodes returns 0 if nothing says how many there are.
func countNodes(config *conf.Config, given int) int {
	if given > 0 {
		return given
	}
	for _, file := range []string{config.Reader().String("yarn.resourcemanager.nodes.include-path"), "workers"} {
		if !filepath.IsAbs(file) {
			file = filepath.Join(config.Dir(), file)
		}
		if hosts, _ := hostlist.Read(file); len(hosts) > 0 { // it may be on the ResourceManager's machine alone
			return min(len(hosts), MaxNodes)
		}
	}
	return 0
}

// checkMasters finds the queues whose share for masters is less than one master, even with the cluster otherwise empty.
// Where the cluster's size is not known, only a share below YARN's default is suspect.
func (r *Report) checkMasters(queues *queueconf.Queues, node model.Resources, nodes int) {
	assumed := int64(max(nodes, 1))
	s, err := scheduler.New(queues.Config, 0)
	if err != nil || s.AddNode(scheduler.Node{ID: model.NodeID{Host: "all", Port: 1}, Capacity: node.Times(assumed)}) != nil {
		return
	}
	master := min(max(queues.Minimum[model.Memory], usualMasterMB), queues.Maximum[model.Memory])
	setting, outcome := "maximum-am-resource-percent", "runs one application at a time"
	if queues.Kind == scheduler.Fair {
		setting, outcome = "maxAMShare", "starts no application"
	}
	for paths := []string{"root"}; len(paths) > 0; paths = paths[1:] {
		queue, _ := s.QueueReport(paths[0])
		if paths = append(paths, queue.Children...); !queue.Leaf || queue.State != scheduler.Running || len(queue.Details) == 0 {
			continue
		}
		share, most := queue.Details[0].AMShare, queue.Shares[0].Maximum[model.Memory]
		room := int64(math.Round(share * float64(most)))
		if share < 0 || most == 0 || room >= master || nodes == 0 && share >= usualAMShare {
			continue
		}
		size := "--nodes gives the cluster's size"
		if nodes > 0 {
			size = "raise it"
		}
		r.warn("am-share", "%s: %s of %s is %g. With %d × %d MB of nodes that leaves masters %d MB, less than one of %d MB, so the queue %s; %s",
			queues.Place(queue.Path, setting), setting, queue.Path, share, assumed, node[model.Memory], room, master, outcome, size)
	}
}
