// Package cluster runs a ResourceManager and its NodeManagers in one process, on loopback only.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/clew-project/clew/internal/conf"
	"github.com/clew-project/clew/internal/daemonlog"
	"github.com/clew-project/clew/internal/model"
	"github.com/clew-project/clew/internal/nodemanager"
	"github.com/clew-project/clew/internal/resourcemanager"
	"github.com/clew-project/clew/internal/resourcemanager/lifecycle"
	"github.com/clew-project/clew/internal/timeline/server"
)

// MaxNodes is the number of hosts from 127.0.0.1 to 127.0.0.254.
const MaxNodes = 254

// registrationPatience ends the wait for a node that is turned away, as by hadoop-policy.xml, and so tries for ever.
const registrationPatience = 2 * time.Minute

// Options describes a cluster. What is left at zero is taken from the cluster that last ran on Data.
type Options struct {
	Data      string
	Overlay   string // a configuration directory whose keys and files apply on top of the cluster's own
	Nodes     int
	FreePorts bool
	LogLevel  slog.Level

	defaults []conf.Property
}

// Cluster is a running cluster.
type Cluster struct {
	// Warnings say what the cluster runs without.
	Warnings []string

	timeline *server.Server // or nil
	data     dataDir
	config   *conf.Config
	rm       *resourcemanager.ResourceManager
	nodes    []*nodemanager.NodeManager
	files    []io.Closer
	stopped  context.Context
	stop     context.CancelCauseFunc
}

// Start returns once every node has registered and the clients' configuration is written.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	if options.Nodes < 0 || options.Nodes > MaxNodes {
		return nil, fmt.Errorf("cannot run %d nodes; want 1 to %d", options.Nodes, MaxNodes)
	}
	data, lock, err := lockDataDir(options.Data)
	if err != nil {
		return nil, err
	}
	c := &Cluster{data: data, files: []io.Closer{lock}}
	c.stopped, c.stop = context.WithCancelCause(context.Background())
	if err := c.start(ctx, options); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context, options Options) (err error) {
	previous, err := c.data.withdrawConfig()
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, c.data.restoreConfig())
		}
	}()
	plan, err := newPlan(c.data, options, previous)
	if err != nil {
		return err
	}
	if err := c.startTimeline(ctx, plan, options.LogLevel); err != nil {
		return err
	}
	log, err := c.openLog("resourcemanager", plan.config, options.LogLevel)
	if err != nil {
		return err
	}
	if c.rm, err = resourcemanager.StartWith(plan.daemonConfig(), log, plan.reread()); err != nil {
		return err
	}
	c.watch("the ResourceManager", c.rm.Done(), c.rm.Err)
	plan.set(c.rm.Addresses()...)

	for i := 1; i <= plan.nodes; i++ {
		if err := c.startNode(ctx, plan, i, options.LogLevel); err != nil {
			return fmt.Errorf("node %d: %w", i, err)
		}
	}
	for i := 1; previous.IsSet(nodeKey(i, nodeAddressKey)); i++ {
		if old, err := model.ParseNodeID(previous.Reader().String(nodeKey(i, nodeAddressKey))); err == nil && (i > plan.nodes || old != c.nodes[i-1].ID()) {
			c.rm.NodeHasGone(old)
		}
	}
	late := time.After(registrationPatience)
	for _, node := range c.nodes {
		select {
		case <-late:
			return fmt.Errorf("node %s has not registered in %s; its log in %s says why", node.ID(), registrationPatience, c.LogDir())
		case <-node.Registered():
		case <-node.Done():
			if !decommissioned(node) {
				return fmt.Errorf("node %s stopped: %w", node.ID(), node.Err())
			}
		case <-c.Done():
			return c.Err()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if err := c.data.publishConfig(plan.config, previous); err != nil {
		return err
	}
	c.config, err = conf.Load(c.ConfDir())
	return err
}

func (c *Cluster) startNode(ctx context.Context, plan *plan, i int, level slog.Level) error {
	log, err := c.openLog(fmt.Sprintf("nodemanager-%d", i), plan.config, level)
	if err != nil {
		return err
	}
	config, err := plan.nodeConfig(i)
	if err != nil {
		return err
	}
	if i > 1 { // the nodes share one machine, and two of them must not hand out the same device
		for _, name := range c.nodes[0].DeviceTypes() {
			config = config.With(source, conf.Property{Key: "yarn.nodemanager.resource-type." + name, Value: "0"})
		}
	}
	node, err := nodemanager.Start(ctx, config, log)
	if err != nil {
		return err
	}
	if c.nodes = append(c.nodes, node); i == 1 {
		plan.set(node.ServicePorts()...)
	}
	c.watch("node "+node.ID().String(), node.Done(), func() error {
		if decommissioned(node) {
			log.Warn("stopped", "error", node.Err())
			return node.Close()
		}
		return node.Err()
	})
	plan.set(
		conf.Property{Key: nodeKey(i, nodeAddressKey), Value: node.ID().Address()},
		conf.Property{Key: nodeKey(i, plan.config.WebKey(nodeWebKey)), Value: node.HTTPAddress()},
	)
	return nil
}

// decommissioned reports whether the include and exclude files have stopped the node, which the cluster outlives.
func decommissioned(node *nodemanager.NodeManager) bool {
	return node.Err() != nil && strings.Contains(node.Err().Error(), lifecycle.Disallowed)
}

func (c *Cluster) openLog(daemon string, config *conf.Config, level slog.Level) (*slog.Logger, error) {
	settings, err := daemonlog.Read(config, level)
	if err != nil {
		return nil, err
	}
	settings.Dir = c.LogDir()
	log, err := settings.Open(daemon, nil)
	if err != nil {
		return nil, err
	}
	c.files = append(c.files, log)
	return log.Logger, nil
}

// watch stops the cluster when one of its daemons fails.
func (c *Cluster) watch(name string, done <-chan struct{}, cause func() error) {
	go func() {
		<-done
		if err := cause(); err != nil {
			c.stop(fmt.Errorf("%s stopped: %w", name, err))
		}
	}()
}

// Config is the configuration that reaches this cluster.
func (c *Cluster) Config() *conf.Config { return c.config }

// ConfDir holds Config as files, for HADOOP_CONF_DIR.
func (c *Cluster) ConfDir() string { return c.data.conf() }

// LogDir holds the daemons' logs.
func (c *Cluster) LogDir() string { return c.data.logs() }

// Nodes is the number of NodeManagers.
func (c *Cluster) Nodes() int { return len(c.nodes) }

// Done is closed when a daemon fails.
func (c *Cluster) Done() <-chan struct{} { return c.stopped.Done() }

// Err says which daemon failed and why.
func (c *Cluster) Err() error { return context.Cause(c.stopped) }

// Close stops the daemons and kills every container.
func (c *Cluster) Close() error {
	var errs []error
	// The ResourceManager goes first, or it would start the killed masters again on the nodes that are left.
	if c.rm != nil {
		errs = append(errs, c.rm.Close())
	}
	nodeErrs := make([]error, len(c.nodes))
	var closing sync.WaitGroup
	for i, node := range c.nodes {
		closing.Go(func() { nodeErrs[i] = node.Close() })
	}
	closing.Wait()
	if c.timeline != nil {
		errs = append(errs, c.timeline.Close())
	}
	for _, file := range c.files {
		errs = append(errs, file.Close())
	}
	return errors.Join(append(errs, nodeErrs...)...)
}
