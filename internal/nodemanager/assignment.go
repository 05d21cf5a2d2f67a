package nodemanager

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/clew-project/clew/internal/conf"
	"github.com/clew-project/clew/internal/model"
	"github.com/clew-project/clew/internal/nodemanager/cgroup"
	"github.com/clew-project/clew/internal/nodemanager/devices"
	"github.com/clew-project/clew/internal/nodemanager/runtime"
	"github.com/clew-project/clew/internal/nodemanager/sandbox"
	"github.com/clew-project/clew/internal/wire"
)

const (
	isolateKey      = "clew.nodemanager.devices.isolate"
	dockerPluginKey = devices.PluginsKey + ".gpu.docker-plugin"
	endpointKey     = dockerPluginKey + ".nvidia-docker-v1.endpoint"
	// devicePatience is how long a container waits for another to give up its devices.
	devicePatience = 2 * time.Minute
)

// findDevices adds them to the node's capacity.
func (n *NodeManager) findDevices(ctx context.Context, config *conf.Config) error {
	r := config.Reader()
	kinds, noDevices := devices.Discover(ctx, config, r)
	zones, noZones := devices.ReadZones(ctx, r, devices.SystemNodes, n.capacity)
	n.numactl = devices.Numactl(r)
	for _, kind := range kinds {
		slot := n.types.Index(kind.Resource)
		if slot <= model.VCores {
			return fmt.Errorf("the node manages the devices of %s, so add that to yarn.resource-types, here and on the ResourceManager", kind.Resource)
		}
		count := int64(len(kind.Usable))
		if config.IsSet("yarn.nodemanager.resource-type." + kind.Resource) {
			count = min(count, n.capacity[slot])
		}
		n.capacity[slot] = count
		n.limits.Devices = n.limits.Devices || len(kind.Usable) > 0 && r.Bool(isolateKey)
	}
	switch plugin := strings.ToLower(r.String(dockerPluginKey)); plugin {
	case "nvidia-docker-v1", "":
		n.nvidiaEndpoint = r.String(endpointKey)
	case "nvidia-docker-v2":
	default:
		r.Fail(dockerPluginKey, "nvidia-docker-v1 or nvidia-docker-v2")
	}
	if n.limits.Devices && os.Geteuid() != 0 {
		r.Fail(isolateKey, "false, or the NodeManager to run as root: only root can deny devices")
	}
	if len(kinds)+len(zones) > 0 {
		n.devices = devices.NewPool(n.types, kinds, zones)
	}
	return errors.Join(n.tolerate(r, errors.Join(noDevices, noZones)), r.Err())
}

func (n *NodeManager) deviceKinds() []*devices.Kind {
	if n.devices == nil {
		return nil
	}
	return n.devices.Kinds
}

// DeviceTypes names the resource types whose devices the node hands out.
func (n *NodeManager) DeviceTypes() []string {
	return wire.Each(n.deviceKinds(), func(kind *devices.Kind) string { return kind.Resource })
}

// granted is the container's size now. A type that the node does not know counts for nothing.
func (c *container) granted() model.Resources {
	size, _ := wire.Resources(c.node.types, c.latestGrant.Load().GetResource())
	return size
}

// assign gives the container its devices and NUMA nodes for its whole life.
func (c *container) assign() (err error) {
	if c.node.devices == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(c.wanted, devicePatience)
	defer cancel()
	if c.assigned, err = c.node.devices.Assign(ctx, c.id, c.granted()); err != nil {
		return fmt.Errorf("%s%w", model.DeviceFailure, err)
	}
	parts := slices.Clone(c.assigned.Devices)
	for _, share := range c.assigned.Zones {
		parts = append(parts, fmt.Sprint("NUMA node ", share.Zone))
	}
	if len(parts) > 0 {
		c.record.add(model.ContainerEvent{Kind: model.EventAssigned, Message: strings.Join(parts, ", ")})
	}
	return nil
}

// giveBack frees all that the container has of the node.
func (c *container) giveBack() {
	if c.hasVolumes {
		c.node.unmountVolumes(c)
	}
	if c.node.devices != nil {
		c.node.devices.Release(c.id)
	}
	c.node.turns.leave(c)
}

func (c *container) binding() (b runtime.Binding) {
	if c.node.devices != nil {
		b.CPUs, b.MemoryNodes = c.node.devices.Binding(c.assigned)
	}
	return b
}

// numactl is the command that binds the container, if the operator has named one.
func (c *container) numactl() []string {
	if args := c.assigned.NumactlArgs(); args != nil && c.node.numactl != "" {
		return append([]string{c.node.numactl}, args...)
	}
	return nil
}

func (c *container) otherDevices() (denied []cgroup.Device) {
	for _, kind := range c.node.deviceKinds() {
		_, others := kind.Of(c.assigned)
		for _, d := range others {
			denied = append(denied, cgroup.Device{Major: d.Major, Minor: d.Minor})
		}
	}
	return denied
}

// deviceVariables name GPUs by UUID where that is known, since CUDA numbers only those that a process can open.
func (c *container) deviceVariables() map[string]string {
	kinds := c.node.deviceKinds()
	if len(kinds) == 0 {
		return nil
	}
	variables := map[string]string{"CLEW_DEVICES": strings.Join(c.assigned.Devices, ",")}
	for _, kind := range kinds {
		if !kind.IsGPU() {
			continue
		}
		own, _ := kind.Of(c.assigned)
		var forCUDA, forRuntime []string
		for i, d := range own {
			number := d.Index
			if c.node.limits.Devices {
				number = i
			}
			forCUDA, forRuntime = append(forCUDA, cmp.Or(d.UUID, strconv.Itoa(number))), append(forRuntime, cmp.Or(d.UUID, strconv.Itoa(d.Index)))
		}
		variables["CUDA_VISIBLE_DEVICES"], variables["NVIDIA_VISIBLE_DEVICES"] = strings.Join(forCUDA, ","), cmp.Or(strings.Join(forRuntime, ","), "void")
	}
	return variables
}

// passDevices comes last in the environment, so that neither the image nor the user can name other GPUs to NVIDIA's runtime.
func (c *container) passDevices(box *runtime.Boxed) (err error) {
	box.Env = append(box.Env, assignments(c.deviceVariables())...)
	for _, kind := range c.node.deviceKinds() {
		own, _ := kind.Of(c.assigned)
		if len(own) == 0 {
			continue
		}
		for _, d := range slices.Concat(own, kind.Shared()) {
			box.Devices = append(box.Devices, runtime.Device{Path: d.Path, Major: d.Major, Minor: d.Minor})
		}
		if kind.IsGPU() && box.Engine == sandbox.Docker {
			err = c.addNvidiaDriver(box)
		}
	}
	return err
}

// addNvidiaDriver has NVIDIA's runtime bring the driver's libraries, or mounts the volume that its older plug-in names.
func (c *container) addNvidiaDriver(box *runtime.Boxed) error {
	if c.node.nvidiaEndpoint == "" {
		box.Runtime = "nvidia"
		return nil
	}
	options, err := askNvidiaPlugin(c.wanted, c.node.nvidiaEndpoint)
	if err != nil {
		return sandbox.Refuse("nvidia-docker's plug-in does not answer: %v; correct %s, or with NVIDIA's container toolkit set %s to nvidia-docker-v2", err, endpointKey, dockerPluginKey)
	}
	for option := range strings.FieldsSeq(options) {
		switch name, value, _ := strings.Cut(option, "="); name {
		case "--volume-driver":
			box.VolumeDriver = value
		case "--volume":
			box.Binds = append(box.Binds, value)
		}
	}
	return nil
}

func askNvidiaPlugin(ctx context.Context, endpoint string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, endpoint, nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", errors.New(response.Status)
	}
	text, err := io.ReadAll(io.LimitReader(response.Body, 1<<16))
	return string(text), err
}
