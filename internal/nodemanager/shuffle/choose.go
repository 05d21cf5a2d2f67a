package shuffle

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/clew-project/clew/internal/conf"
	"github.com/clew-project/clew/internal/lazy"
)

const (
	servicesKey = "yarn.nodemanager.aux-services"
	manifestKey = servicesKey + ".manifest"
)

var namePattern = lazy.Regexp(`^[A-Za-z_]\w*$`)

type manifest struct {
	Services []struct {
		Name          string `json:"name"`
		Configuration struct {
			Properties map[string]string `json:"properties"`
		} `json:"configuration"`
	} `json:"services"`
}

// Chosen returns the names of the services that a node would run.
func Chosen(config *conf.Config) ([]string, error) {
	_, chosen, err := choose(config)
	return slices.Sorted(maps.Keys(chosen)), err
}

// choose returns the implementation of each service, and the configuration with the frameworks' own files added.
func choose(config *conf.Config) (*conf.Config, map[string]implementation, error) {
	r := config.Reader()
	key, classes := servicesKey, map[string]string{}
	var properties []conf.Property
	if r.Bool(manifestKey + ".enabled") {
		key = manifestKey
		var err error
		if properties, err = readManifest(config.Dir(), r.String(manifestKey), classes); err != nil {
			r.Fail(key, fmt.Sprintf("a local JSON file of services: %v", err))
		}
	} else {
		for _, name := range r.List(servicesKey) {
			class := r.String(servicesKey + "." + name + ".class")
			if name == "mapreduce.shuffle" { // its name before Hadoop 2.2
				name = "mapreduce_shuffle"
			}
			classes[name] = class
		}
	}
	chosen := map[string]implementation{}
	for name, class := range classes {
		if strings.HasSuffix(class, ".PerNodeTimelineCollectorsAuxService") || class == "" && name == "timeline_collector" {
			continue // the timeline server is the collector
		}
		i := slices.IndexFunc(implementations, func(known implementation) bool { return known.class == class || class == "" && known.name == name })
		if i < 0 || !namePattern().MatchString(name) {
			r.Fail(key, fmt.Sprintf("only services that clew has, mapreduce_shuffle and spark_shuffle, by those names or by their classes; it has no %s",
				strings.TrimSpace(name+" "+class)))
			continue
		}
		chosen[name] = implementations[i]
	}
	if err := r.Err(); err != nil || len(chosen) == 0 {
		return nil, nil, err
	}
	for _, file := range []string{"mapred-site.xml", "spark-shuffle-site.xml"} {
		if config.Dir() == "" {
			break
		}
		if more, err := config.WithFile(filepath.Join(config.Dir(), file)); err == nil {
			config = more
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, nil, err
		}
	}
	return config.With(r.String(manifestKey), properties...), chosen, nil
}

// readManifest fills in each service's class, and returns the other properties.
func readManifest(dir, location string, classes map[string]string) (properties []conf.Property, err error) {
	if location == "" {
		return nil, nil
	}
	if location = strings.TrimPrefix(location, "file://"); !filepath.IsAbs(location) {
		location = filepath.Join(dir, location)
	}
	text, err := conf.ReadText(location)
	if err != nil {
		return nil, err
	}
	var m manifest
	if err := json.Unmarshal(text, &m); err != nil {
		return nil, err
	}
	for _, s := range m.Services {
		classes[strings.TrimSpace(s.Name)] = strings.TrimSpace(s.Configuration.Properties["class.name"])
		for key, value := range s.Configuration.Properties {
			properties = append(properties, conf.Property{Key: key, Value: value})
		}
	}
	return properties, nil
}
