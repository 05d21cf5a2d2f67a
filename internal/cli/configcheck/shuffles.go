package configcheck

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/clew-project/clew/internal/conf"
	"github.com/clew-project/clew/internal/lazy"
	"github.com/clew-project/clew/internal/nodemanager/shuffle"
)

const servicesKey = "yarn.nodemanager.aux-services"

var sparkWantsShuffle = lazy.Regexp(`(?im)^\s*spark\.shuffle\.service\.enabled[\s=:]+true\s*$`)

// checkShuffles finds a service that the files count on and the nodes would not run.
func (r *Report) checkShuffles(config *conf.Config) {
	running, err := shuffle.Chosen(config)
	if err != nil {
		r.refused(conf.NodeManager, err)
		return
	}
	for _, service := range []string{"mapreduce_shuffle", "spark_shuffle"} {
		if why := needFor(config, service); why != "" && !slices.Contains(running, service) {
			r.warn("no-shuffle", "%s, but %s lacks %s, so a job that needs that shuffle fails", why, servicesKey, service)
		}
	}
}

// needFor says which line counts on a service, or is empty. Files that cannot be read are the frameworks' concern.
func needFor(config *conf.Config, service string) string {
	if service == "spark_shuffle" {
		defaults := filepath.Join(config.Dir(), "spark-defaults.conf")
		if text, _ := conf.ReadText(defaults); sparkWantsShuffle().Match(text) {
			return defaults + ": spark.shuffle.service.enabled is true"
		}
		return "" // distributions name its class whether or not it is used
	}
	if more, err := config.WithFile(filepath.Join(config.Dir(), "mapred-site.xml")); err == nil {
		config = more
	}
	if framework, _ := config.Get("mapreduce.framework.name"); strings.HasPrefix(strings.ToLower(framework.Value), "yarn") {
		return framework.Place() + ": mapreduce.framework.name is " + framework.Value
	}
	for _, s := range config.Settings() {
		if s.Key != servicesKey && strings.Contains(s.Value, service) && strings.HasPrefix(s.Key, "yarn.") || strings.HasSuffix(s.Value, ".ShuffleHandler") {
			return s.Place() + ": " + s.Key + " names MapReduce's shuffle"
		}
	}
	return ""
}
