package interop

import (
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/clew-project/clew/internal/diagnose"
	"github.com/clew-project/clew/test/harness"
)

func diagnoseSpark(t *testing.T, cluster *harness.Cluster, diagnosed *sync.Map) {
	script, err := filepath.Abs("testdata/diagnose/fails.py")
	if err != nil {
		t.Fatal(err)
	}
	for _, job := range []struct {
		how   string
		stock bool
		code  diagnose.Code
		words []string
	}{
		{"hoard", true, diagnose.PhysicalMemory, []string{`Cause.*_000002 .*limit 896 MB`, `spark\.executor\.memoryOverhead=\d+m`}},
		{"import", false, diagnose.ExitCode, []string{`Cause.*No module named 'absent_module', at fails\.py, line \d+. The interpreter was .*python`, "--py-files"}},
		{"local", false, diagnose.ExitCode, []string{`Cause.*code 13, .*SparkContext`, "Fix.*local master"}},
	} {
		if job.stock || cluster.Kind == harness.Clew {
			t.Run(job.how, func(t *testing.T) {
				t.Parallel()
				submitted := harness.Run(t, cluster.SparkSubmit("--deploy-mode", "cluster", "--num-executors", "1", "--conf", "spark.yarn.maxAppAttempts=1",
					"--conf", "spark.task.maxFailures=1", script, job.how))
				app := appIDIn(t, submitted.Stderr)
				diagnosed.Store(app, expectCause(t, cluster, app, job.code, job.words...))

				pasted := cluster.Clew("diagnose")
				pasted.Stdin = strings.NewReader(submitted.Stderr)
				expectText(t, harness.Succeed(t, pasted).Stdout, app.String(), `^Cause \(`+string(job.code))
			})
		}
	}
}

func TestDiagnoseMapReduceWithoutItsHome(t *testing.T) {
	cluster := harness.Start(t, harness.Options{Kind: harness.Clew})
	input := filepath.Join(cluster.Dir, "input")
	writeFile(t, input, "a line\n")
	job := harness.Succeed(t, cluster.JavaProgram("testdata/diagnose/EmptyJob.java", cluster.Dir, input)).Stdout
	expectCause(t, cluster, appIDIn(t, strings.Replace(job, "job_", "application_", 1)), diagnose.ClassNotFound,
		`Cause.*MRAppMaster.*HADOOP_MAPRED_HOME.* match nothing`, `Fix.*yarn\.app\.mapreduce\.am\.env`)
}

func TestDiagnoseMapReduceWithoutItsShuffle(t *testing.T) {
	cluster := harness.Start(t, harness.Options{
		Kind: harness.Clew, Conf: map[string]string{"yarn.nodemanager.aux-services": ""}, Files: map[string]string{"mapred-site.xml": mapredSite(t)},
	})
	input := filepath.Join(cluster.Dir, "input")
	writeFile(t, input, "a line\n")
	// With no history server, Hadoop's client exits with 0 if it misses the master's last moments, so its code says nothing.
	harness.Run(t, cluster.Java("org.apache.hadoop.examples.WordCount", "-Dyarn.app.mapreduce.am.staging-dir="+cluster.Dir+"/staging", input, cluster.Dir+"/counts"))
	listed := harness.Succeed(t, cluster.Clew("application", "-list", "-appStates", "ALL")).Stdout
	expectCause(t, cluster, appIDIn(t, listed), diagnose.AuxService, "final status FAILED", "Cause.*service mapreduce_shuffle", "yarn.nodemanager.aux-services")
}
