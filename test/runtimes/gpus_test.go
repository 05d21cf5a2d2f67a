package runtimes

import (
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/clew-project/clew/internal/client"
	"github.com/clew-project/clew/test/harness"
)

// gpuKeys make a node with two GPUs that are not there.
func gpuKeys(t *testing.T) map[string]string {
	return map[string]string{
		"yarn.resource-types": "yarn.io/gpu", "yarn.nodemanager.resource-plugins": "yarn.io/gpu", "clew.nodemanager.devices.isolate": "false",
		"yarn.nodemanager.resource-plugins.gpu.path-to-discovery-executables": harness.FakeNvidiaSMI(t, 0, 1),
		"yarn.scheduler.capacity.resource-calculator":                         "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator",
	}
}

func TestANodesPageShowsItsGPUs(t *testing.T) {
	cluster := harness.Start(t, harness.Options{Kind: harness.Clew, Conf: gpuKeys(t)})
	job := harness.Background(t, cluster.Clew("run", "--resource", "yarn.io/gpu=1", "--", "sh", "-c", "echo $CUDA_VISIBLE_DEVICES $CONTAINER_ID $NM_HOST:$NM_PORT; sleep 600"))
	facts := strings.Fields(job.AwaitOutput("its start", func(r harness.Result) bool { return strings.HasSuffix(r.Stdout, "\n") }).Stdout)
	response, err := http.Get("http://" + must(cluster.Config()).Reader().Address(client.WebAddressKey) + "/cluster/node/" + facts[2])
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	page := strings.Join(strings.Fields(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(string(must(io.ReadAll(response.Body))), " ")), " ")
	if want := "0 Test GPU " + facts[1] + " 37% 512 of 8192 MB 41 °C 1 Test GPU free"; facts[0] != "GPU-0" || !strings.Contains(page, want) {
		t.Errorf("the job says %v, and the page lacks %q:\n%s", facts, want, page)
	}
}

func TestNodesOfOneMachineOfferEachGPUOnce(t *testing.T) {
	cluster := harness.Start(t, harness.Options{Kind: harness.Clew, Nodes: 2, Conf: gpuKeys(t)})
	nodes := harness.Run(t, cluster.Clew("node", "-list", "-showDetails")).Stdout
	if strings.Count(nodes, "Configured Resources") != 2 || strings.Count(nodes, "yarn.io/gpu: 2") != 1 {
		t.Errorf("want two nodes, and the two GPUs on one of them:\n%s", nodes)
	}
}

func TestRunSaysWhenTheSchedulerDropsItsGPU(t *testing.T) {
	for calculator, dropped := range map[string]bool{"DefaultResourceCalculator": true, "DominantResourceCalculator": false} {
		keys := gpuKeys(t)
		keys["yarn.scheduler.capacity.resource-calculator"] = "org.apache.hadoop.yarn.util.resource." + calculator
		cluster := harness.Start(t, harness.Options{Kind: harness.Clew, Conf: keys})
		result := harness.Run(t, cluster.Clew("run", "--resource", "yarn.io/gpu=1", "--", "printenv", "CUDA_VISIBLE_DEVICES"))
		if strings.Contains(result.Stderr, "get no yarn.io/gpu") != dropped || (result.Stdout == "\n") != dropped {
			t.Errorf("under the %s the job prints %q, and clew says:\n%s", calculator, result.Stdout, result.Stderr)
		}
	}
}
