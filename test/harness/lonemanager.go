package harness

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/clew-project/clew/internal/hadoop/ipc"
	"github.com/clew-project/clew/internal/hadoop/pb"
	"github.com/clew-project/clew/internal/hadoop/yarn"
)

//go:embed manager-pom.xml
var managerPOM []byte

// ManagerOptions describe a ResourceManager that runs with no nodes. It has recovery on.
type ManagerOptions struct {
	Options
	Release   string   // of a stock one, if it is not that of HadoopJars
	JVM       []string // its flags
	ZooKeeper bool     // keep the state there, and not in a file
}

// LoneManager is a ResourceManager in a process of its own.
type LoneManager struct {
	*Cluster
	PID      int
	StorePID int       // of its ZooKeeper server, or 0
	Started  time.Time // just before its process was
}

// LaunchManager returns once the ResourceManager answers.
func LaunchManager(ctx context.Context, dir string, options ManagerOptions) (_ *LoneManager, err error) {
	m := &LoneManager{Cluster: &Cluster{Kind: options.Kind, Dir: dir, ConfDir: filepath.Join(dir, "conf"), options: options.Options}}
	defer func() {
		if err != nil {
			err = errors.Join(fmt.Errorf("cannot start the %s ResourceManager: %w\n%s", m.Kind, err, m.Logs()), m.Close())
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	m.options.Conf = StockRecovery()
	if options.ZooKeeper {
		if err := m.startStore(ctx); err != nil {
			return nil, err
		}
	}
	maps.Copy(m.options.Conf, options.Conf)
	if err := m.writeStockConf(); err != nil {
		return nil, err
	}
	if err := m.start(options); err != nil {
		return nil, err
	}
	config, err := m.Config()
	if err != nil {
		return nil, err
	}
	rm := ipc.NewClient(config.Reader().Address(rmAddressKeys[0]), ipc.ClientConfig{User: "harness"})
	defer rm.Close()
	for ; ctx.Err() == nil && !m.daemons[len(m.daemons)-1].hasExited(); time.Sleep(time.Millisecond) {
		if _, err = yarn.GetClusterMetrics.Call(ctx, rm, &pb.GetClusterMetricsRequest{}); err == nil {
			return m, nil
		}
	}
	return nil, errors.Join(errors.New("it does not answer"), err)
}

func (m *LoneManager) startStore(ctx context.Context) error {
	addresses, err := FreeAddresses(1)
	if err != nil {
		return err
	}
	m.options.Conf["yarn.resourcemanager.store.class"] = "org.apache.hadoop.yarn.server.resourcemanager.recovery.ZKRMStateStore"
	m.options.Conf["hadoop.zk.address"] = addresses[0]
	cmd := zooKeeperCommand(filepath.Join(m.Dir, "zookeeper"), addresses[0])
	// It is to be no bottleneck, so it gets the optimizing compiler and a heap that need not grow.
	cmd.Args = slices.DeleteFunc(cmd.Args, func(flag string) bool { return strings.HasPrefix(flag, "-XX:TieredStopAtLevel") })
	cmd.Args = slices.Insert(cmd.Args, slices.Index(cmd.Args, "-cp"), "-Xms3g", "-Xmx3g", "-Xmn2g", "-XX:+AlwaysPreTouch")
	if err := m.startDaemon("zookeeper", cmd); err != nil {
		return err
	}
	m.daemons[0].stock, m.StorePID = true, cmd.Process.Pid
	return m.await(ctx, "ZooKeeper", func() bool { return zooKeeperServes(addresses[0]) })
}

func (m *LoneManager) start(options ManagerOptions) error {
	cmd := m.Clew("resourcemanager")
	if m.Kind == Stock {
		classPath := []string{m.ConfDir}
		if options.Release != "" {
			jars, err := mavenJars("hadoop-rm-"+options.Release, bytes.ReplaceAll(managerPOM, []byte("HADOOP_VERSION"), []byte(options.Release)))
			if err != nil {
				return err
			}
			classPath = append(classPath, filepath.Join(jars, "*"))
		}
		cmd = java(m.Dir, options.JVM, classPath, "org.apache.hadoop.yarn.server.resourcemanager.ResourceManager", nil)
		if at := slices.Index(cmd.Args, "-cp") + 1; options.Release != "" && at > 0 {
			cmd.Args[at] = cmd.Args[at][:strings.LastIndexByte(cmd.Args[at], os.PathListSeparator)] // without the usual release
		}
	}
	m.Started = time.Now()
	err := m.startDaemon("resourcemanager", cmd)
	if err == nil {
		m.PID = cmd.Process.Pid
	}
	return err
}
