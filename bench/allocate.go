package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/clew-project/clew/bench/load"
	"github.com/clew-project/clew/internal/model"
	"github.com/clew-project/clew/test/harness"
)

const (
	loadNodes, loadApps = 2000, 500
	loadWindow          = 3 * time.Second
	// publishedRate is the highest that is known of any YARN, in allocations a second.
	publishedRate = 50_000
)

// workload is ten departments of ten queues each, and the applications in them.
type workload struct {
	setting
	partitions []string // of the nodes, in turn
	apps       []load.App
}

func evenWorkload() workload {
	w := workload{setting: setting{queues: oneQueue()}}
	ten := strings.Split("q0,q1,q2,q3,q4,q5,q6,q7,q8,q9", ",")
	delete(w.queues, capacity+"root.default.capacity")
	w.queues[capacity+"root.queues"], w.queues[capacity+"maximum-am-resource-percent"] = strings.Join(ten, ","), "1"
	for _, department := range ten {
		var leaves []string
		for _, team := range ten {
			leaf := "root." + department + "." + department + team
			w.queues[capacity+leaf+".capacity"], w.queues[capacity+leaf+".user-limit-factor"] = "10", "10"
			leaves = append(leaves, department+team)
		}
		w.queues[capacity+"root."+department+".capacity"], w.queues[capacity+"root."+department+".queues"] = "10", strings.Join(leaves, ",")
	}
	for i := range loadApps {
		w.apps = append(w.apps, load.App{User: fmt.Sprint("user", i%250), Queue: fmt.Sprintf("root.q%d.q%[1]dq%d", i%10, i/10%10), Size: model.Resources{1024, 1}})
	}
	return w
}

// mixedWorkload gives two departments a partition each. The departments differ in their containers' size, their ordering and their user limits.
func mixedWorkload() workload {
	w := evenWorkload()
	w.keys = map[string]string{"yarn.node-labels.enabled": "true", "yarn.node-labels.configuration-type": "distributed"}
	w.partitions = []string{"q0", "q1", "", "", "", "", "", ""}
	w.queues[capacity+"resource-calculator"] = "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator"
	for i := range w.apps {
		app, department := &w.apps[i], i%10
		app.Size = model.Resources{1024 << (department % 3), int64(1 + department%2)}
		w.queues[capacity+app.Queue+".ordering-policy"] = []string{"fifo", "fair"}[department%2]
		w.queues[capacity+app.Queue+".minimum-user-limit-percent"] = []string{"100", "50", "25"}[department%3]
		if department < 2 {
			app.Partition = w.partitions[department]
			share := ".accessible-node-labels." + app.Partition + ".capacity"
			w.queues[capacity+"root"+share], w.queues[capacity+"root."+app.Partition+share], w.queues[capacity+app.Queue+share] = "100", "100", "10"
		}
	}
	return w
}

// allocation is how one ResourceManager did under a workload.
type allocation struct {
	manager
	windows
	pace  float64 // allocations a second while the waits were taken
	waits samples // milliseconds
	// evenMB is clew's resident memory at the peak rate of stock YARN, before it has seen its own.
	evenMB float64
}

func (t trial) populate(w workload) error {
	if len(w.partitions) > 0 {
		if err := t.AddPartitions(slices.DeleteFunc(slices.Clone(w.partitions), func(p string) bool { return p == "" })...); err != nil {
			return err
		}
	}
	if err := t.AddNodes(loadNodes, 32, w.partitions...); err != nil {
		return err
	}
	return t.AddApps(w.apps)
}

func (t trial) askAt(perSecond float64) {
	t.AskEvery(time.Duration(loadApps * load.AskSize / perSecond * float64(time.Second)))
}

// allocate takes the peak, and then the waits at the pace that it is given for that peak, if any.
func (m manager) allocate(ctx context.Context, w workload, quick bool, pace func(peak float64) float64) (a allocation, err error) {
	a.manager = m
	err = m.try(ctx, "allocations", w.setting, func(t trial) (err error) {
		if err := t.populate(w); err != nil {
			return err
		}
		if m == clewManager && pace != nil {
			t.askAt(2 * pace(0))
			if err := t.Wait(usualStock.warmUp(quick) / 2); err != nil {
				return err
			}
			a.evenMB = usageOf(t.rm.PID).rssMB
		}
		t.AskFlatOut()
		_ = t.Wait(m.warmUp(quick)) // observe fails likewise
		if a.windows, err = observe(t.Cluster, t.rm.PID, windowCount(quick), loadWindow, t.Granted.Load); err != nil || pace == nil {
			return err
		}
		a.pace = pace(a.perSecond.median())
		t.askAt(a.pace)
		_ = t.Wait(2 * loadWindow) // the peak's backlog drains
		t.TakeWaits()
		err = t.Wait(time.Duration(windowCount(quick)-1) * loadWindow)
		for _, wait := range t.TakeWaits() {
			a.waits = append(a.waits, wait.Seconds()*1000)
		}
		if err == nil && len(a.waits) == 0 {
			err = fmt.Errorf("nothing was granted at %.0f a second", a.pace)
		}
		return err
	})
	return a, err
}

// allocations compares each figure with the best that any stock ResourceManager reached for it.
func allocations(ctx context.Context, quick bool) ([]measure, error) {
	var stock []allocation
	for _, m := range stockManagers(quick, batched, fixedHeap, asynchronous, untuned) {
		a, err := m.allocate(ctx, evenWorkload(), quick, func(peak float64) float64 { return peak / 2 })
		if stock = append(stock, a); err != nil {
			return nil, err
		}
	}
	least := func(figure func(allocation) float64) float64 {
		best := math.Inf(1)
		for _, a := range stock {
			best = min(best, figure(a))
		}
		return best
	}
	fastest := slices.MaxFunc(stock, func(a, b allocation) int { return cmp.Compare(a.pace, b.pace) })
	clew, err := clewManager.allocate(ctx, evenWorkload(), quick, func(float64) float64 { return fastest.pace })
	if err != nil {
		return nil, err
	}
	best := slices.MaxFunc(stock, func(a, b allocation) int { return cmp.Compare(a.perCPUSecond.median(), b.perCPUSecond.median()) })
	var mixed []allocation
	for _, m := range []manager{clewManager, best.manager} {
		a, err := m.allocate(ctx, mixedWorkload(), quick, nil)
		if mixed = append(mixed, a); err != nil {
			return nil, err
		}
	}
	even := append([]allocation{clew}, stock...)
	if !quick { // a JVM takes the heap that it is offered, so the table also shows what it can live in
		frugal, err := manager{harness.Stock, best.release, smallHeap}.allocate(ctx, evenWorkload(), quick, nil)
		if even = append(even, frugal); err != nil {
			return nil, err
		}
	}
	printAllocations("even workload", even)
	printAllocations("mixed workload", mixed)
	fmt.Printf("clew makes %.0f allocations per CPU second; the aim is %d\n", clew.perCPUSecond.median(), publishedRate)
	leastMB := least(func(a allocation) float64 { return a.rssMB.median() })
	wait := func(q float64) func(allocation) float64 {
		return func(a allocation) float64 { return a.waits.quantile(q) }
	}
	return []measure{
		more("allocations", "per RM CPU-second", clew.perCPUSecond.median(), best.perCPUSecond.median(), 10),
		less("grant-median", "ms", wait(0.5)(clew), least(wait(0.5)), 20),
		less("grant-p99", "ms", wait(0.99)(clew), least(wait(0.99)), 20),
		more("allocations-mixed", "per RM CPU-second", mixed[0].perCPUSecond.median(), mixed[1].perCPUSecond.median(), 10),
		less("manager-memory", "MB, at stock's peak rate", clew.evenMB, leastMB, 10),
		less("manager-memory-flat-out", "MB, each at its own peak", clew.rssMB.median(), leastMB, 10),
	}, nil
}

func printAllocations(title string, all []allocation) {
	table := newTable(title + "\tper second\tper RM CPU-second\tRM cores\tgenerator cores\tresident MB\twaits taken at\tmedian ms\t99th percentile")
	defer table.Flush()
	for _, a := range all {
		fmt.Fprintf(table, "%s\t%s\t%s\t%.2f\t%.2f\t%.0f", a.manager, a.perSecond.spread(), a.perCPUSecond.spread(), a.cores.median(), a.generator.median(), a.rssMB.median())
		if len(a.waits) > 0 {
			fmt.Fprintf(table, "\t%.0f/s\t%.1f\t%.1f", a.pace, a.waits.median(), a.waits.quantile(0.99))
		}
		fmt.Fprintln(table)
	}
}
