package configcheck

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/clew-project/clew/internal/conf"
)

// problems checks a directory, and returns a line for each problem. Files that end in .xml, other than Fair's, are given as key=value words.
func problems(t *testing.T, nodes int, files map[string]string) (lines []string) {
	t.Helper()
	dir := t.TempDir()
	files["yarn-site.xml"] += " yarn.resourcemanager.hostname=127.0.0.1 yarn.nodemanager.hostname=127.0.0.1"
	for name, text := range files {
		if strings.HasSuffix(name, ".xml") && !strings.HasPrefix(text, "<") {
			xml := "<configuration>\n"
			for word := range strings.FieldsSeq(text) {
				key, value, _ := strings.Cut(word, "=")
				xml += "<property><name>" + key + "</name><value>" + value + "</value></property>\n"
			}
			text = xml + "</configuration>"
		}
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	config, err := conf.Load(dir)
	if err != nil {
		t.Fatal(err)
	}
	report, err := Run(config, nodes)
	if err != nil {
		t.Fatal(err)
	}
	for _, finding := range report.Keys {
		report.Problems = append(report.Problems, finding.Problems...)
	}
	for _, p := range report.Problems {
		lines = append(lines, string(p.Severity)+" "+p.Code+" "+strings.ReplaceAll(p.Message, dir+"/", ""))
	}
	return lines
}

func TestConflicts(t *testing.T) {
	type files = map[string]string
	const (
		site, queues = "yarn-site.xml", "capacity-scheduler.xml"
		capacity     = " yarn.scheduler.capacity."
		oneQueue     = capacity + "root.queues=etl" + capacity + "root.etl.capacity=100"
		fair         = "yarn.resourcemanager.scheduler.class=FairScheduler "
	)
	for name, c := range map[string]struct {
		files files
		nodes int
		want  string // the start of the only problem
	}{
		"defaults":                   {files: files{}},
		"misspelt":                   {files: files{site: "yarn.nodemanager.vmeme-check-enabled=false"}, want: "warning unknown-key nothing reads this key; did you mean yarn.nodemanager.vmem-check-enabled?"},
		"misspelt in a family":       {files: files{site: "yarn.scheduler.fair.premption=true"}, want: "warning unknown-key nothing reads this key; did you mean yarn.scheduler.fair.preemption?"},
		"another of a family":        {files: files{site: "hadoop.http.authentication.signature.secret=x"}},
		"a node's range":             {files: files{site: "yarn.nodemanager.local-cache.max-files-per-directory=5"}, want: "error nodemanager yarn-site.xml:2"},
		"a node's size":              {files: files{site: "yarn.nodemanager.resource.memory-mb=0"}, want: "error nodemanager yarn-site.xml:2"},
		"nowhere to mount":           {files: files{site: "yarn.nodemanager.resource.cpu.enabled=true yarn.nodemanager.linux-container-executor.cgroups.mount=true"}, want: "error nodemanager yarn.nodemanager.linux-container-executor.cgroups.mount-path"},
		"both daemons' range":        {files: files{site: "ipc.maximum.data.length=0"}, want: "error resourcemanager yarn-site.xml:2"},
		"logs that are out of reach": {files: files{site: "yarn.log-aggregation-enable=true yarn.nodemanager.remote-app-log-dir=viewfs://elsewhere/logs"}},
		"one epoch":                  {files: files{site: "yarn.resourcemanager.epoch.range=1"}, want: "error resourcemanager yarn-site.xml:2"},
		"an empty cache":             {files: files{site: "yarn.apps.cache.enable=true yarn.apps.cache.size=0"}, want: "error resourcemanager yarn-site.xml:3"},
		"large maximum":              {files: files{site: "yarn.nodemanager.resource.memory-mb=16384 yarn.scheduler.maximum-allocation-mb=32768"}, want: "warning allocation-exceeds-node yarn-site.xml:3: yarn.scheduler.maximum-allocation-mb is 32768, but a node offers 16384"},
		"small node":                 {files: files{site: "yarn.nodemanager.resource.memory-mb=4096"}, want: "warning allocation-exceeds-node yarn-site.xml:2: yarn.scheduler.maximum-allocation-mb is 8192"},
		"tiny node":                  {files: files{site: "yarn.nodemanager.resource.memory-mb=512"}, want: "warning allocation-exceeds-node yarn-site.xml:2: yarn.scheduler.minimum-allocation-mb"},
		"detected size":              {files: files{site: "yarn.nodemanager.resource.detect-hardware-capabilities=true yarn.scheduler.maximum-allocation-mb=999999999"}},
		"vcores that do not count":   {files: files{site: "yarn.nodemanager.resource.cpu-vcores=2"}},
		"vcores that count":          {files: files{site: "yarn.nodemanager.resource.cpu-vcores=2", queues: capacity + "resource-calculator=DominantResourceCalculator"}, want: "warning allocation-exceeds-node yarn-site.xml:2: yarn.scheduler.maximum-allocation-vcores"},
		"GPUs that do not count":     {files: files{site: "yarn.resource-types=yarn.io/gpu"}, want: "warning uncounted-type yarn-site.xml:2: the scheduler counts only memory, so a container that asks for yarn.io/gpu"},
		"GPUs that count":            {files: files{site: "yarn.resource-types=yarn.io/gpu", queues: capacity + "resource-calculator=DominantResourceCalculator"}},
		"small share":                {files: files{queues: oneQueue + capacity + "maximum-am-resource-percent=0.01"}, want: "warning am-share capacity-scheduler.xml:4: maximum-am-resource-percent of root.etl is 0.01"},
		"small share of many":        {files: files{queues: oneQueue + capacity + "maximum-am-resource-percent=0.01"}, nodes: 13},
		"usual share of one worker":  {files: files{queues: oneQueue, "workers": "a\n"}, want: "warning am-share"},
		"usual share of two":         {files: files{queues: oneQueue, "workers": "\ufeffa\r\nb\r\n"}},
		"Fair's share":               {files: files{site: fair, "fair-scheduler.xml": "<allocations>\n<queue name='a'><maxAMShare>0.05</maxAMShare></queue></allocations>"}, want: "warning am-share fair-scheduler.xml:2: maxAMShare of root.a"},
		"capacities":                 {files: files{queues: capacity + "root.queues=a,b" + capacity + "root.a.capacity=60" + capacity + "root.b.capacity=60"}, want: "error resourcemanager capacity-scheduler.xml:2"},
		"negative capacity":          {files: files{queues: capacity + "root.queues=a" + capacity + "root.a.capacity=-1"}, want: "error resourcemanager capacity-scheduler.xml:3"},
		"root's negative capacity":   {files: files{queues: oneQueue + capacity + "root.accessible-node-labels.default.capacity=-1"}, want: "warning bad-value"},
		"CPU over all":               {files: files{site: "yarn.nodemanager.resource.percentage-physical-cpu-limit=800"}, want: "warning bad-value"},
		"a leaf's order on a parent": {files: files{queues: oneQueue + capacity + "root.ordering-policy=fair"}, want: "warning queues capacity-scheduler.xml:4"},
		"a placement class":          {files: files{site: "yarn.scheduler.queue-placement-rules=user-group,com.example.Rule"}, want: "error resourcemanager yarn-site.xml:2"},
		"labels on HDFS":             {files: files{site: "yarn.node-labels.enabled=true yarn.node-labels.fs-store.root-dir=hdfs://store/labels"}},
		"no MapReduce shuffle":       {files: files{"mapred-site.xml": "mapreduce.framework.name=yarn"}, want: "warning no-shuffle mapred-site.xml:2"},
		"only the shuffle's class":   {files: files{site: servicesKey + ".mapreduce_shuffle.class=org.apache.hadoop.mapred.ShuffleHandler"}, want: "warning no-shuffle yarn-site.xml:2"},
		"the shuffle's old name":     {files: files{site: servicesKey + "=mapreduce.shuffle", "mapred-site.xml": "mapreduce.framework.name=yarn"}},
		"no Spark shuffle":           {files: files{site: servicesKey + "=mapreduce_shuffle", "spark-defaults.conf": "spark.shuffle.service.enabled  TRUE\r\n"}, want: "warning no-shuffle spark-defaults.conf"},
		"an unknown service":         {files: files{site: servicesKey + "=other"}, want: "error nodemanager yarn-site.xml:2"},
	} {
		if got := problems(t, c.nodes, c.files); len(got) != min(len(c.want), 1) || !strings.HasPrefix(strings.Join(got, ""), c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAQueuesKeyThatNothingReadsIsUnknown(t *testing.T) {
	const prefix = "yarn.scheduler.capacity."
	for key, meant := range map[string]string{
		"root.default.maximum-capacty": "root.default.maximum-capacity", "maximum-am-resource-precent": "maximum-am-resource-percent",
		"root.gone.capacity": "", "root.default.acl_administer_jobs": "",
	} {
		config, err := conf.Load(t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		report, err := Run(config.With("test", conf.Property{Key: prefix + key, Value: "1"}), 0)
		if err != nil {
			t.Fatal(err)
		}
		_, suggested, _ := strings.Cut(report.Problems[len(report.Problems)-1].Message, "did you mean "+prefix)
		if status := report.Keys[0].Status; status != conf.Unknown || strings.TrimSuffix(suggested, "?") != meant {
			t.Errorf("%s is %s, and %q is suggested; want unknown and %q", key, status, suggested, meant)
		}
	}
}
