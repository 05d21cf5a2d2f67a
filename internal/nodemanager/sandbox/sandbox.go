// Package sandbox reads what a container's YARN_CONTAINER_RUNTIME_* variables ask for, and holds that to the node's policy.
package sandbox

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/clew-project/clew/internal/lazy"
	"github.com/clew-project/clew/internal/model"
	"github.com/clew-project/clew/internal/nodemanager/image"
)

// Engine is a value of YARN_CONTAINER_RUNTIME_TYPE.
type Engine string

// The engines.
const (
	Plain  Engine = "default"
	Docker Engine = "docker"
	Runc   Engine = "runc"
)

// Sandbox is how a container runs in an image.
type Sandbox struct {
	Engine  Engine
	Image   image.Reference
	Name    string // of the image, as it was asked for
	File    string // the localized resource that holds the image, if no registry does
	Local   bool   // no registry may be asked: Docker has the image already, or it is in runc's catalog
	Runtime string // the OCI runtime, or "" for Docker's own choice

	User         User
	Network      string
	Hostname     string
	Ports        []Port
	Mounts       []Mount
	Tmpfs        []string
	Capabilities []string

	Privileged, HostPID, NoNewPrivileges bool
	KeepAfterExit                        bool
	// With Entrypoint the image's own program runs in place of the launch script. A Service also has the image's user, and no mounts of the node's.
	Entrypoint, Service bool
}

// User is whom the processes run as. With a Name, the image resolves it and the numbers do not count.
type User struct {
	Name     string
	UID, GID uint32
	Groups   []uint32
}

// Port publishes a port of the container.
type Port struct{ HostIP, Host, Container string }

// Request is a container, as far as policy cares.
type Request struct {
	Env       map[string]string
	Submitter string
	Groups    func() []string // the submitter's
	Account   User
	Resources map[string]string // the path of each localized resource, by its name
}

// Refusal is a request that the node does not allow. It names the key that would.
type Refusal struct{ text string }

func (r *Refusal) Error() string { return model.RuntimeRefusal + r.text }

// Refuse returns a *Refusal.
func Refuse(format string, args ...any) error { return &Refusal{fmt.Sprintf(format, args...)} }

// Engine returns the one that a container asks for, if the node allows it.
func (p *Policy) Engine(env map[string]string) (Engine, error) {
	engine := Engine(strings.ToLower(cmp.Or(strings.TrimSpace(env[model.RuntimeVariable]), string(p.usual))))
	if !p.Allows(engine) {
		return engine, Refuse("the runtime %.50q is not among %s", engine, p.allowed)
	}
	return engine, nil
}

// reading is one request against one engine's rules.
type reading struct {
	Request
	*rules
	box *Sandbox
}

func (r reading) variable(suffix string) string {
	return "YARN_CONTAINER_RUNTIME_" + strings.ToUpper(string(r.box.Engine)) + "_" + suffix
}

func (r reading) text(suffix string) string { return strings.TrimSpace(r.Env[r.variable(suffix)]) }
func (r reading) flag(suffix string) bool   { return strings.EqualFold(r.text(suffix), "true") }

func (r reading) list(suffix string) (items []string) {
	for item := range strings.SplitSeq(r.text(suffix), ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// Read returns the sandbox of a container whose engine is Docker or Runc.
func (p *Policy) Read(engine Engine, request Request) (*Sandbox, error) {
	r := reading{request, p.rules[engine], &Sandbox{Engine: engine, User: request.Account}}
	steps := []func() error{r.readImage, r.readNetwork, r.readRights, r.readMounts}
	if engine == Docker {
		steps = append(steps, r.readDocker)
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return r.box, nil
}

func (r reading) readImage() (err error) {
	box := r.box
	if box.Runtime = r.text("RUNTIME"); box.Runtime != "" && !r.runtimes.has(box.Runtime) {
		return Refuse("the OCI runtime %.50q is not among %s", box.Runtime, r.runtimes)
	}
	if box.Name = cmp.Or(r.text("IMAGE"), r.image); box.Name == "" {
		return Refuse("it names no image in %s, and %simage-name is not set", r.variable("IMAGE"), r.prefix)
	}
	if name, isFile := strings.CutPrefix(box.Name, model.ImageFilePrefix); isFile && box.Engine == Runc {
		if !r.trusted.has("*") && !r.trusted.has("file") {
			return Refuse("an image from a file needs \"file\" among %s", r.trusted)
		}
		if box.File = r.Resources[name]; box.File == "" {
			return Refuse("the image's file %.200q is not one of the container's resources", name)
		}
		return nil
	}
	if box.Image, err = image.ParseReference(box.Name); err != nil {
		return Refuse("%v", err)
	}
	if r.trusted.covers(box.Image) {
		return nil
	}
	// As in YARN, "local" stands for the images that have been put on the node under a name with no slash. For runc it is the catalog.
	if box.Local = r.trusted.has("local") && (box.Engine == Runc || !strings.Contains(box.Name, "/")); box.Local {
		return nil
	}
	return Refuse("the image %s is not from one of %s", box.Image, r.trusted)
}

var hostnamePattern = lazy.Regexp(`^[a-zA-Z0-9][\w.-]{1,63}$`)

func (r reading) readNetwork() error {
	box := r.box
	box.Network, box.Hostname = cmp.Or(r.text("CONTAINER_NETWORK"), r.network), r.text("CONTAINER_HOSTNAME")
	switch {
	case !r.networks.has(box.Network):
		return Refuse("the network %.100q is not among %s", box.Network, r.networks)
	case box.Engine == Runc && box.Network != "host" && box.Network != "none":
		return Refuse("the network %q needs Docker; runc has host and none", box.Network)
	case box.Hostname != "" && !hostnamePattern().MatchString(box.Hostname):
		return Refuse("%s is %.100q; want 2 to 64 letters, digits, dots, dashes and underscores", r.variable("CONTAINER_HOSTNAME"), box.Hostname)
	}
	return nil
}

func (r reading) readRights() error {
	box := r.box
	box.Capabilities, box.NoNewPrivileges = r.capabilities, r.noNewPrivileges
	if box.HostPID = strings.EqualFold(r.text("CONTAINER_PID_NAMESPACE"), "host"); box.HostPID && !r.hostPID {
		return Refuse("the host's PID namespace needs %shost-pid-namespace.allowed", r.prefix)
	} else if box.HostPID && r.noHostPID != "" {
		return Refuse("the host's PID namespace needs %s", r.noHostPID)
	}
	box.Privileged = r.flag("RUN_PRIVILEGED_CONTAINER")
	switch {
	case !box.Privileged:
		return nil
	case !r.privileged:
		return Refuse("a privileged container needs %sprivileged-containers.allowed", r.prefix)
	case r.noPrivileges != "":
		return Refuse("a privileged container needs %s", r.noPrivileges)
	case !r.privilegedACL.Allows(r.submitter()):
		return Refuse("user %s is not in %sprivileged-containers.acl", r.Submitter, r.prefix)
	case len(r.privilegedImages.items) > 0 && (box.File != "" || !r.privilegedImages.covers(box.Image) && (!box.Local || !r.privilegedImages.has("local"))):
		return Refuse("a privileged container's image must be from one of %s", r.privilegedImages)
	}
	box.User, box.NoNewPrivileges = User{}, false
	return nil
}

func (r reading) readDocker() error {
	box := r.box
	box.Service = r.flag("SERVICE_MODE")
	box.Entrypoint, box.KeepAfterExit = box.Service || r.flag("RUN_OVERRIDE_DISABLE"), r.flag("DELAYED_REMOVAL")
	ids := append([]uint32{r.Account.GID}, r.Account.Groups...)
	switch {
	case box.Service && !r.serviceMode:
		return Refuse("service mode needs docker.service-mode.enabled in %s", rulesFile)
	case box.KeepAfterExit && !r.delayedRemoval:
		return Refuse("delayed removal needs %sdelayed-removal.allowed", r.prefix)
	case r.remap && int64(r.Account.UID) < r.leastUID:
		return Refuse("uid %d is below %suserremapping-uid-threshold (%d)", r.Account.UID, r.prefix, r.leastUID)
	case r.remap && int64(slices.Min(ids)) < r.leastGID:
		return Refuse("gid %d is below %suserremapping-gid-threshold (%d)", slices.Min(ids), r.prefix, r.leastGID)
	}
	if r.remap {
		box.User.Name = ""
	}
	for _, mapping := range r.list("PORTS_MAPPING") {
		port, valid := parsePort(mapping)
		if !valid {
			return Refuse("%s has %.100q; want :PORT, HOSTPORT:PORT or IP:HOSTPORT:PORT", r.variable("PORTS_MAPPING"), mapping)
		}
		box.Ports = append(box.Ports, port)
	}
	return nil
}

func parsePort(mapping string) (port Port, valid bool) {
	parts := strings.Split(mapping, ":")
	if len(parts) == 3 && net.ParseIP(parts[0]) != nil {
		port.HostIP, parts = parts[0], parts[1:]
	}
	if len(parts) != 2 {
		return port, false
	}
	port.Host, port.Container = parts[0], parts[1]
	_, badHost := strconv.ParseUint(cmp.Or(port.Host, "0"), 10, 16)
	_, badContainer := strconv.ParseUint(port.Container, 10, 16)
	return port, badHost == nil && badContainer == nil
}
