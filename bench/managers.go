package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/prometheus/procfs"

	"github.com/clew-project/clew/bench/load"
	"github.com/clew-project/clew/test/harness"
)

const capacity = "yarn.scheduler.capacity."

// tuning is what an operator has done for stock YARN. All but the first log only warnings, and give a node many containers at a heartbeat.
type tuning string

const (
	untuned      tuning = ""
	batched      tuning = "batched"
	asynchronous tuning = "asynchronous"
	fixedHeap    tuning = "batched, fixed heap"
	smallHeap    tuning = "small heap"
	quickStart   tuning = "quick start"
)

// manager is a ResourceManager to measure.
type manager struct {
	kind    harness.Kind
	release string // of stock YARN, if it is not the tests' own
	tuning  tuning
}

var clewManager, usualStock = manager{kind: harness.Clew}, manager{kind: harness.Stock}

// stockManagers are both releases with each tuning. A quick run takes only the first.
func stockManagers(quick bool, tunings ...tuning) (all []manager) {
	for _, release := range []string{"", "3.5.0"} {
		for _, t := range tunings {
			all = append(all, manager{harness.Stock, release, t})
		}
	}
	if quick {
		return all[:1]
	}
	return all
}

func (m manager) String() string {
	if m.kind == harness.Clew {
		return "clew"
	}
	return fmt.Sprintf("stock %s, %s", cmp.Or(m.release, "3.4.2"), cmp.Or(m.tuning, "default"))
}

// setting is the keys that both kinds are given.
type setting struct {
	keys, queues map[string]string
	zooKeeper    bool
}

func oneQueue() map[string]string {
	return map[string]string{capacity + "root.queues": "default", capacity + "root.default.capacity": "100", capacity + "maximum-applications": "1000000"}
}

func (m manager) options(s setting) harness.ManagerOptions {
	options := harness.ManagerOptions{
		Options: harness.Options{Kind: m.kind, Conf: map[string]string{"yarn.log-aggregation-enable": "false"}}, Release: m.release, ZooKeeper: s.zooKeeper,
		JVM: []string{"-XX:+UseParallelGC", "-Xmx4g", "-Dharness.level=INFO"},
	}
	maps.Copy(options.Conf, s.keys)
	switch m.tuning {
	case untuned:
		return options
	case batched:
	case asynchronous:
		s.queues[capacity+"schedule-asynchronously.scheduling-interval-ms"] = "1"
	case fixedHeap:
		options.JVM = append(options.JVM, "-Xms4g", "-Xmn2g", "-XX:+AlwaysPreTouch")
	case smallHeap:
		options.JVM = append(options.JVM, "-Xmx768m")
	case quickStart:
		options.JVM = append(options.JVM, "-XX:TieredStopAtLevel=1")
	}
	options.JVM = append(options.JVM, "-Dharness.level=WARN")
	options.Conf["yarn.resourcemanager.nodemanagers.heartbeat-interval-ms"] = "500"
	maps.Copy(s.queues, map[string]string{
		capacity + "schedule-asynchronously.enable":                   strconv.FormatBool(m.tuning == asynchronous),
		capacity + "per-node-heartbeat.multiple-assignments-enabled":  "true",
		capacity + "per-node-heartbeat.maximum-container-assignments": "-1",
		capacity + "per-node-heartbeat.maximum-offswitch-assignments": "100",
	})
	return options
}

// trial is a running ResourceManager and its load.
type trial struct {
	*load.Cluster
	rm *harness.LoneManager
}

// try takes measurements on a fresh ResourceManager.
func (m manager) try(ctx context.Context, what string, s setting, take func(trial) error) (err error) {
	log.Printf("measuring %s: %s", m, what)
	dir, err := os.MkdirTemp("", "clew-bench-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, harness.RemoveAll(dir)) }()
	s.queues = maps.Clone(s.queues)
	options, queues := m.options(s), filepath.Join(dir, "queues.xml")
	if err := harness.WriteXML(queues, s.queues); err != nil {
		return err
	}
	text, err := os.ReadFile(queues)
	if err != nil {
		return err
	}
	options.Files, options.Conf["yarn.node-labels.fs-store.root-dir"] = map[string]string{"capacity-scheduler.xml": string(text)}, dir+"/labels"
	rm, err := harness.LaunchManager(ctx, dir, options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rm.Close()) }()
	config, err := rm.Config()
	if err != nil {
		return err
	}
	t := trial{load.New(ctx, config), rm}
	if err = errors.Join(take(t), t.Close()); err != nil {
		return fmt.Errorf("%s: %w\n%s", m, err, rm.Logs())
	}
	return nil
}

// usage is what a process has used up to a moment.
type usage struct {
	at         time.Time
	cpu, rssMB float64
}

func usageOf(pid int) usage {
	process, _ := procfs.NewProc(pid) // the load fails if it has gone
	stat, _ := process.Stat()
	return usage{time.Now(), stat.CPUTime(), float64(stat.ResidentMemory()) / (1 << 20)}
}

// windows are the readings of consecutive stretches of time.
type windows struct {
	perSecond, perCPUSecond samples // of what is counted
	cores, generator, rssMB samples
}

func observe(c *load.Cluster, pid, count int, length time.Duration, counted func() int64) (w windows, _ error) {
	for range count {
		server, own, before := usageOf(pid), usageOf(os.Getpid()), counted()
		if err := c.Wait(length); err != nil {
			return w, err
		}
		now, done := usageOf(pid), float64(counted()-before)
		seconds, cpu := now.at.Sub(server.at).Seconds(), max(now.cpu-server.cpu, 0.01)
		w.perSecond, w.perCPUSecond, w.rssMB = append(w.perSecond, done/seconds), append(w.perCPUSecond, done/cpu), append(w.rssMB, now.rssMB)
		w.cores, w.generator = append(w.cores, cpu/seconds), append(w.generator, (usageOf(os.Getpid()).cpu-own.cpu)/seconds)
	}
	return w, nil
}

// warmUp is how long a load runs before it counts. A JVM compiles meanwhile.
func (m manager) warmUp(quick bool) time.Duration {
	switch {
	case m.kind == harness.Clew:
		return 4 * time.Second
	case quick:
		return 12 * time.Second
	}
	return 40 * time.Second
}

func windowCount(quick bool) int {
	if quick {
		return 2
	}
	return 5
}
