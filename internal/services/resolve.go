package services

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/clew-project/clew/internal/lazy"
)

const (
	maxComponents    = 100
	maxFiles         = 100
	maxResolvedBytes = 2 * MaxSpecBytes
	// An instance's name is a label in DNS, which has 63 characters.
	maxName, maxComponentName = 63, 58
)

var (
	namePattern     = lazy.Regexp(`^[a-z][a-z0-9-]*$`)
	variablePattern = lazy.Regexp(`^[A-Za-z_]\w*$`)
)

// CheckName says what is wrong with the name of a service.
func CheckName(name string) error {
	if !namePattern().MatchString(name) || len(name) > maxName {
		return fmt.Errorf("the service's name is %.100q; want a lower-case letter and then those, digits and hyphens, %d at most", name, maxName)
	}
	if name == "version" {
		return errors.New(`no service can be called "version", which is the name of a route`)
	}
	return nil
}

// Resolve checks a specification. In the result each component stands by itself, after those that it depends on.
// saved finds the user's other services, which are resolved already.
func Resolve(s Service, saved func(name string) (Service, bool)) (Service, error) {
	s.ID, s.State, s.Diagnostics, s.LaunchTime, s.Running = "", "", "", 0, nil
	switch err := CheckName(s.Name); {
	case err != nil:
		return s, err
	case strings.TrimSpace(string(s.Version)) == "":
		return s, errors.New("the service has no version")
	case s.DockerClientConfig != "":
		return s, errors.New("docker_client_config is not supported; give the nodes their registries' credentials")
	case slices.Contains(s.Dependencies, s.Name):
		return s, errors.New("the service depends on itself")
	case len(s.Components) > maxComponents:
		return s, fmt.Errorf("the service has more than %d components", maxComponents)
	}
	var all []Component
	for _, c := range s.Components {
		c = s.inherit(c)
		if c.Artifact == nil || c.Artifact.Type != OtherService {
			all = append(all, c)
			continue
		}
		other, found := saved(c.Artifact.ID)
		if !found {
			return s, fmt.Errorf("component %.100q: there is no service %.100q to take components from", c.Name, c.Artifact.ID)
		}
		for _, taken := range other.Components {
			if own := s.Component(taken.Name); own == nil || own.Name == c.Name {
				all = append(all, taken)
			}
		}
	}
	if len(all) == 0 || len(all) > maxComponents {
		return s, fmt.Errorf("the service has %d components; want 1 to %d", len(all), maxComponents)
	}
	s.Components = all
	for i, c := range all {
		if s.Component(c.Name) != &all[i] {
			return s, fmt.Errorf("two components are called %.100q", c.Name)
		}
		if err := s.check(c); err != nil {
			return s, fmt.Errorf("component %.100q: %w", c.Name, err)
		}
	}
	if encoded, _ := json.Marshal(s); len(encoded) > maxResolvedBytes { // it has nothing that JSON cannot hold
		return s, fmt.Errorf("with its configuration repeated in each component, the service is over the limit of %d KiB", maxResolvedBytes>>10)
	}
	err := s.CheckCounts()
	if err == nil {
		s.Components, err = inOrder(all)
	}
	return s, err
}

func (s *Service) inherit(c Component) Component {
	c.State, c.Containers = "", nil
	c.Resource, c.RestartPolicy = cmp.Or(c.Resource, s.Resource), cmp.Or(c.RestartPolicy, Always)
	if artifact := cmp.Or(c.Artifact, s.Artifact); artifact != nil {
		c.Artifact = &Artifact{ID: artifact.ID, Type: cmp.Or(artifact.Type, Docker)}
	}
	own, common := c.Configuration, s.Configuration
	c.Configuration = Configuration{Properties: overlay(common.Properties, own.Properties), Env: overlay(common.Env, own.Env), Files: slices.Clone(own.Files)}
	for _, file := range common.Files {
		i := slices.IndexFunc(own.Files, func(f File) bool { return f.Link() == file.Link() })
		if i < 0 {
			c.Configuration.Files = append(c.Configuration.Files, file)
		} else {
			c.Configuration.Files[i].Properties = overlay(file.Properties, own.Files[i].Properties)
		}
	}
	return c
}

func overlay(below, above Texts) Texts {
	both := Texts{}
	maps.Copy(both, below)
	maps.Copy(both, above)
	return both
}

// Link is the file's place in the container's working directory.
func (f File) Link() string {
	name := path.Base(cmp.Or(f.Dest, f.Source))
	if f.Generated() {
		return "conf/" + name
	}
	return name
}

// CheckCounts says what is wrong with the numbers of containers.
func (s *Service) CheckCounts() error {
	var total Number
	for _, c := range s.Components {
		if c.Count == nil || *c.Count < 0 || *c.Count > MaxInstances {
			return fmt.Errorf("component %q: number_of_containers must be given, from 0 to %d", c.Name, MaxInstances)
		}
		if len(c.Decommissioned) > MaxInstances {
			return fmt.Errorf("component %q: more than %d instances are decommissioned", c.Name, MaxInstances)
		}
		total += *c.Count
	}
	if total > MaxInstances {
		return fmt.Errorf("the service has %d containers, over the limit of %d", total, MaxInstances)
	}
	return nil
}

func oneOf(field string, value Word, allowed ...Word) error {
	if slices.Contains(allowed, value) {
		return nil
	}
	return fmt.Errorf("%s is %.60q; want one of %v", field, value, allowed)
}

func (s *Service) check(c Component) error {
	if !namePattern().MatchString(c.Name) || len(c.Name) > maxComponentName {
		return fmt.Errorf("its name must be a lower-case letter and then those, digits and hyphens, %d at most", maxComponentName)
	}
	if c.Artifact != nil {
		if c.Artifact.ID == "" {
			return errors.New("its artifact has no id")
		}
		if err := oneOf("artifact.type", c.Artifact.Type, Docker, Tarball, OtherService); err != nil {
			return err
		}
	}
	if strings.TrimSpace(c.LaunchCommand) == "" && !c.InDocker() {
		return errors.New("it has no launch_command, which only a DOCKER artifact can do without")
	}
	for _, name := range c.Dependencies {
		if s.Component(name) == nil {
			return fmt.Errorf("it depends on %.100q, which is no component", name)
		}
	}
	_, badProbe := c.Probe()
	return cmp.Or(oneOf("restart_policy", c.RestartPolicy, Always, OnFailure, Never), c.Resource.check(), c.Configuration.check(), badProbe, s.checkPlacement(c))
}

// InDocker reports whether the artifact is an image.
func (c *Component) InDocker() bool { return c.Artifact != nil && c.Artifact.Type == Docker }

// MemoryMB is 0 if the memory is not a number.
func (r *Resource) MemoryMB() int64 {
	megabytes, _ := strconv.ParseInt(strings.TrimSpace(string(r.Memory)), 10, 64)
	return megabytes
}

func (r *Resource) check() error {
	switch {
	case r == nil:
		return errors.New("it has no resource, and neither has the service")
	case r.Profile != "":
		return errors.New("resource.profile is not supported; give memory and cpus")
	case r.MemoryMB() <= 0:
		return fmt.Errorf("resource.memory is %.60q; want a number of MB", r.Memory)
	case r.CPUs != nil && (*r.CPUs <= 0 || *r.CPUs > math.MaxInt32):
		return fmt.Errorf("resource.cpus is %d; want 1 or more", *r.CPUs)
	}
	for name, amount := range r.Additional {
		if amount.Value < 0 || name == "memory-mb" || name == "vcores" {
			return fmt.Errorf("resource.additional has %.60q, which is negative, or has a field of its own", name)
		}
	}
	return nil
}

func (c Configuration) check() error {
	for name := range c.Env {
		if !variablePattern().MatchString(name) {
			return fmt.Errorf("env has %.100q; want a name of letters, digits and underscores", name)
		}
	}
	if len(c.Files) > maxFiles {
		return fmt.Errorf("it has more than %d files", maxFiles)
	}
	links := map[string]bool{}
	for _, file := range c.Files {
		if links[file.Link()] {
			return fmt.Errorf("two of its files would be %.200q", file.Link())
		}
		links[file.Link()] = true
		if err := file.check(); err != nil {
			return fmt.Errorf("file %.200q: %w", cmp.Or(file.Dest, file.Source), err)
		}
	}
	return nil
}

func (f File) check() error {
	_, hasContent := f.Properties["content"]
	switch name := path.Base(cmp.Or(f.Dest, f.Source)); {
	case f.Generated() && f.Dest == "":
		return errors.New("it has no dest_file")
	case !f.Generated() && f.Source == "":
		return errors.New("it has no src_file")
	case name == "." || name == ".." || name == "/" || !path.IsAbs(f.Dest) && strings.Contains(f.Dest, "/"):
		return errors.New("dest_file must be a file's name, or an absolute path in an image")
	case f.Type == Template && f.Source == "" && !hasContent:
		return errors.New("a TEMPLATE needs src_file, or the property content")
	case f.Source != "" && f.Generated() && f.Type != Template && f.Type != HadoopXML:
		return errors.New("src_file goes only with TEMPLATE, HADOOP_XML, STATIC and ARCHIVE")
	}
	return cmp.Or(oneOf("type", f.Type, XML, HadoopXML, Properties, JSON, YAML, Template, Static, Archive),
		oneOf("visibility", cmp.Or(f.Visibility, "APPLICATION"), "APPLICATION", "PRIVATE", "PUBLIC"))
}

// Constraints returns none if there is no policy.
func (c *Component) Constraints() []Constraint {
	if c.Placement == nil {
		return nil
	}
	return c.Placement.Constraints
}

func (s *Service) checkPlacement(c Component) error {
	for _, k := range c.Constraints() {
		if err := cmp.Or(oneOf("a constraint's type", k.Type, Affinity, AntiAffinity, Cardinality), oneOf("a constraint's scope", k.Scope, "NODE", "RACK")); err != nil {
			return err
		}
		least, most := k.Bounds()
		switch {
		case len(k.Targets)+len(k.Attributes)+len(k.Partitions) == 0:
			return errors.New("a constraint needs target_tags, node_attributes or node_partitions")
		case len(k.Partitions) > 1:
			return errors.New("a constraint can name only one of node_partitions")
		case least < 0 || most < least || most > math.MaxInt32:
			return fmt.Errorf("a constraint's cardinality is from %d to %d", least, most)
		case least > 0 && slices.Contains(k.Targets, c.Name):
			return errors.New("a constraint wants it beside itself, so its first container could never start")
		}
		for _, target := range k.Targets {
			if s.Component(target) == nil {
				return fmt.Errorf("target_tags has %.100q, which is no component", target)
			}
		}
	}
	return nil
}

// Bounds says how many of the targets' containers the scope must have.
func (k Constraint) Bounds() (least, most Number) {
	switch k.Type {
	case Affinity:
		return 1, math.MaxInt32
	case AntiAffinity:
		return 0, 0
	}
	return *cmp.Or(k.Min, new(Number(0))), *cmp.Or(k.Max, new(Number(math.MaxInt32)))
}

func inOrder(left []Component) (ordered []Component, _ error) {
	placed := map[string]bool{}
	for len(left) > 0 {
		next := slices.IndexFunc(left, func(c Component) bool {
			return !slices.ContainsFunc(c.Dependencies, func(name string) bool { return !placed[name] })
		})
		if next < 0 {
			return nil, fmt.Errorf("the dependencies of component %q lead into a cycle", left[0].Name)
		}
		placed[left[next].Name] = true
		ordered = append(ordered, left[next])
		left = slices.Delete(left, next, next+1)
	}
	return ordered, nil
}

// Instances names those that the component is to have: the lowest numbers that are not decommissioned.
func (c *Component) Instances() (names []string) {
	gone := make(map[string]bool, len(c.Decommissioned))
	for _, name := range c.Decommissioned {
		gone[name] = true
	}
	for number := 0; len(names) < int(*c.Count); number++ {
		if name := c.Name + "-" + strconv.Itoa(number); !gone[name] {
			names = append(names, name)
		}
	}
	return names
}

// SplitInstance takes a name such as web-0 apart.
func SplitInstance(name string) (component, number string) {
	i := strings.LastIndexByte(name, '-')
	return name[:max(i, 0)], name[i+1:]
}
