package federation

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/clew-project/clew/internal/client"
	"github.com/clew-project/clew/internal/hadoop/pb"
	"github.com/clew-project/clew/internal/hadoop/yarn"
	"github.com/clew-project/clew/test/harness"
)

const rmPrefix = "yarn.resourcemanager."

// federated is sc1, of rm1 and nm1, and sc2, of rm2 and nm2. Its clients know only the router and the proxy of nm1,
// as two nodes of one machine cannot both be at localhost:8049. So a master that asks for containers must have its home in sc1.
type federated struct {
	*harness.Parts
	t   *testing.T
	own map[string]map[string]string // the keys of each daemon
	web *http.Client
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func start(t *testing.T) federated {
	f := configure(t, nil, nil)
	f.StartZooKeeper()
	f.startDaemons()
	return f
}

// configure takes more keys for all, and a realm for Kerberos. Either may be nil.
func configure(t *testing.T, more map[string]string, realm *harness.Realm) federated {
	harness.NeedPeers(t)
	free := must(harness.FreeAddresses(16))
	address := func() (next string) {
		next, free = free[0], free[1:]
		return next
	}
	own := map[string]map[string]string{
		"router": {"yarn.router.clientrm.address": address(), "yarn.router.rmadmin.address": address(), "yarn.router.webapp.address": address()},
		"generator": {
			"yarn.federation.gpg.webapp.address": address(), "yarn.federation.gpg.policy.generator.interval": "200ms",
			"yarn.federation.gpg.policy.generator.class":                      "org.apache.hadoop.yarn.server.globalpolicygenerator.policygenerator.LoadBasedGlobalPolicy",
			"yarn.federation.gpg.policy.generator.load-based.pending.minimum": "0", "yarn.federation.gpg.policy.generator.load-based.pending.maximum": "2",
		},
	}
	for n := 1; n <= 2; n++ {
		keys := map[string]string{rmPrefix + "cluster-id": fmt.Sprint("sc", n), rmPrefix + "epoch": fmt.Sprint(100 * n), rmPrefix + "zk-state-store.parent-path": fmt.Sprint("/rm", n)}
		for _, port := range []string{"address", "scheduler.address", "resource-tracker.address", "admin.address", "webapp.address"} {
			keys[rmPrefix+port] = address()
		}
		keys["yarn.nodemanager.amrmproxy.address"] = address()
		own[fmt.Sprint("rm", n)], own[fmt.Sprint("nm", n)] = keys, maps.Clone(keys)
	}
	common := map[string]string{
		"yarn.federation.enabled": "true", "yarn.federation.failover.enabled": "false", "yarn.nodemanager.amrmproxy.enabled": "true",
		"yarn.federation.state-store.class":                   "org.apache.hadoop.yarn.server.federation.store.impl.ZookeeperFederationStateStore",
		"yarn.federation.state-store.heartbeat-interval-secs": "1", "yarn.federation.cache-ttl.secs": "0",
		"yarn.nodemanager.recovery.enabled": "true", "yarn.nodemanager.recovery.supervised": "true", "yarn.acl.enable": "true", "yarn.admin.acl": "admin",
		rmPrefix + "reservation-system.enable": "true", "yarn.scheduler.capacity.root.default.reservable": "true",
		rmPrefix + "address": own["router"]["yarn.router.clientrm.address"], rmPrefix + "admin.address": own["router"]["yarn.router.rmadmin.address"],
		rmPrefix + "webapp.address": own["router"]["yarn.router.webapp.address"], rmPrefix + "scheduler.address": own["nm1"]["yarn.nodemanager.amrmproxy.address"],
	}
	maps.Copy(common, own["router"])
	maps.Copy(common, more)
	options := harness.PartsOptions{Conf: common, Adapt: func(name string, keys map[string]string, _ *exec.Cmd) { maps.Copy(keys, own[name]) }}
	if realm != nil {
		return federated{realm.Parts(options), t, own, http.DefaultClient}
	}
	return federated{harness.NewParts(t, options), t, own, http.DefaultClient}
}

func (f federated) startDaemons() {
	f.StartClew("router", "router")
	for n := 1; n <= 2; n++ {
		f.StartRM(harness.Clew, fmt.Sprint("rm", n))
		f.StartNM(harness.Clew, n)
		f.AwaitNodes(n) // two that start in the same millisecond would issue the same application ids
	}
	f.awaitEmptyRecords()
}

// awaitEmptyRecords waits until the federation has heard that both sub-clusters have all their room.
func (f federated) awaitEmptyRecords() {
	f.t.Helper()
	harness.Eventually(f.t, "two empty sub-clusters", func() bool { return strings.Count(f.get("router", "/clew/v1/subclusters"), `"availableMB":8192`) == 2 })
}

func (f federated) url(daemon, path string) string {
	return "http://" + f.own[daemon][map[bool]string{true: "yarn.router.", false: rmPrefix}[daemon == "router"]+"webapp.address"] + path
}

func (f federated) send(method, daemon, path, body string) (int, string) {
	request := must(http.NewRequestWithContext(f.t.Context(), method, f.url(daemon, path), strings.NewReader(body)))
	request.Header.Set("Content-Type", "application/json")
	response, err := f.web.Do(request)
	if err != nil {
		f.t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

func (f federated) get(daemon, path string) string {
	_, body := f.send(http.MethodGet, daemon, path, "")
	return body
}

func (f federated) clew(args ...string) string {
	f.t.Helper()
	return harness.Succeed(f.t, f.Clew(args...)).Stdout
}

// submit has a command run as an application's master, through the router's REST routes.
func (f federated) submit(command string) string {
	f.t.Helper()
	return f.submitWith(`"max-app-attempts":1`, command)
}

func (f federated) submitWith(fields, command string) string {
	f.t.Helper()
	var fresh struct {
		ID string `json:"application-id"`
	}
	_, body := f.send(http.MethodPost, "router", "/ws/v1/cluster/apps/new-application?user.name=ann", "")
	if err := json.Unmarshal([]byte(body), &fresh); err != nil {
		f.t.Fatal(err, body)
	}
	submission := fmt.Sprintf(`{"application-id":%q,%s,"resource":{"memory":1024,"vCores":1},"am-container-spec":{"commands":{"command":%q}}}`, fresh.ID, fields, command)
	if status, body := f.send(http.MethodPost, "router", "/ws/v1/cluster/apps?user.name=ann", submission); status != http.StatusAccepted {
		f.t.Fatal(status, body)
	}
	return fresh.ID
}

// homesOf names the ResourceManagers that know an application.
func (f federated) homesOf(app string, among ...string) string {
	return strings.Join(slices.DeleteFunc(among, func(rm string) bool {
		status, _ := f.send(http.MethodGet, rm, "/ws/v1/cluster/apps/"+app, "")
		return status != http.StatusOK
	}), " ")
}

// awaitIdle waits until no sub-cluster has a live application or a container.
func (f federated) awaitIdle() {
	f.t.Helper()
	router := f.Connect(client.ClientAddressKey)
	harness.Eventually(f.t, "idle sub-clusters", func() bool {
		nodes := must(yarn.GetClusterNodes.Call(f.t.Context(), router, &pb.GetClusterNodesRequest{})).GetNodeReports()
		return !slices.ContainsFunc(nodes, func(n *pb.NodeReport) bool { return n.GetNumContainers() > 0 }) &&
			strings.Contains(f.get("router", "/ws/v1/cluster/metrics"), `"appsPending":0,"appsRunning":0`)
	})
	f.awaitEmptyRecords()
}

func expect(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}
