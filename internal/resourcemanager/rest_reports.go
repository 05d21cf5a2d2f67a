package resourcemanager

import (
	"cmp"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/clew-project/clew/internal/model"
	"github.com/clew-project/clew/internal/resourcemanager/lifecycle"
	"github.com/clew-project/clew/internal/scheduler"
	"github.com/clew-project/clew/internal/web/rest"
	"github.com/clew-project/clew/internal/web/rest/cluster"
	"github.com/clew-project/clew/internal/wire"
)

// describeApp leaves out the fields that are named, and what the caller may not view.
func (rm *ResourceManager) describeApp(a *lifecycle.AppDetail, without []string) cluster.App {
	app := cluster.App{
		ID: a.ID.String(), User: a.User, Name: a.Name, Queue: a.Queue, State: string(a.State), FinalStatus: string(a.Outcome), TrackingUI: "UNASSIGNED",
		ClusterID: rm.started, Type: a.Type, Tags: strings.Join(a.Tags, ","), Priority: a.Priority, Unmanaged: a.Unmanaged,
		Started: a.Submitted, Launched: a.Launched, Finished: a.Ended, Elapsed: max(0, cmp.Or(a.Ended, time.Now().UnixMilli())-a.Submitted),
		AllocatedMB: -1, AllocatedVCores: -1, ReservedMB: -1, ReservedVCores: -1, Containers: -1,
	}
	wanted := func(field string) bool { return !slices.Contains(without, field) }
	if wanted("appNodeLabelExpression") {
		app.Partition = cmp.Or(a.Partition, new(""))
	}
	if wanted("amNodeLabelExpression") && !a.Unmanaged {
		app.AMPartition = &a.AMPartition
	}
	if wanted("timeouts") {
		app.Timeouts = &cluster.Timeouts{Timeouts: []cluster.Timeout{lifetimeOf(a.AppRecord)}}
	}
	if a.Hidden {
		return app
	}
	app.Progress, app.Diagnostics, app.LogAggregation, app.RMClusterID = rest.Float(100*a.Progress), diagnostics(a.AppView), string(a.Logs), rm.rest.clusterName
	if a.Launched == 0 {
		app.Progress = 0 // even if it has ended
	}
	rm.describeMaster(&app, a.AppRecord)
	rm.describeHistory(&app, a)
	if use := a.Usage; use != nil {
		app.AllocatedMB, app.AllocatedVCores, app.Containers = use.Used[model.Memory], use.Used[model.VCores], use.Containers
		app.ReservedMB, app.ReservedVCores = use.Held[model.Memory], use.Held[model.VCores]
		app.QueuePercent, app.ClusterPercent = rest.Float(use.QueuePercent), rest.Float(use.ClusterPercent)
	}
	if wanted("resourceRequests") {
		app.Requests = wire.Each(a.Requests, rm.describeRequest)
	}
	if wanted("resourceInfo") && a.Usage != nil && rm.queues.Load().Kind == scheduler.Capacity {
		none := rm.resource(model.Resources{})
		app.Usages = &cluster.Usages{Partitions: wire.Each(a.Shares, func(s scheduler.AppShare) cluster.Usage {
			return cluster.Usage{Partition: s.Partition, Used: rm.resource(s.Used), Reserved: rm.resource(s.Held), Pending: rm.resource(s.Pending),
				AMUsed: new(rm.resource(s.Master)), AMLimit: &none, UserAMLimit: &none}
		})}
	}
	return app
}

func (rm *ResourceManager) describeMaster(app *cluster.App, a *lifecycle.AppRecord) {
	last := a.LastAttempt()
	if a.State != lifecycle.Accepted {
		if app.TrackingUI, app.TrackingURL = "ApplicationMaster", rm.appPage(a.ID); a.State.Final() {
			app.TrackingUI = "History"
		}
		if last != nil {
			app.TrackingURL = rm.attemptReport(a, *last).GetTrackingUrl()
		}
	}
	if last != nil && last.AM != nil {
		app.MasterLogs, app.MasterHTTP, app.MasterNode = rm.logsURL(last.AM.NodeHTTP, last.AM.Container, a.User), last.AM.NodeHTTP, last.AM.Node.String()
	}
	if last != nil && last.Host != "" && last.RPCPort >= 0 {
		app.MasterRPC = net.JoinHostPort(last.Host, strconv.Itoa(int(last.RPCPort)))
	}
}

func (rm *ResourceManager) describeHistory(app *cluster.App, a *lifecycle.AppDetail) {
	types := rm.settings.Types
	byType := func(seconds map[string]int64) cluster.ResourceSeconds {
		return cluster.ResourceSeconds{Entries: wire.Each(types, func(t model.ResourceType) rest.Entry[string, string] {
			return rest.Entry[string, string]{Key: t.Name, Value: strconv.FormatInt(seconds[t.Name], 10)}
		})}
	}
	if a.Held != nil || a.Usage != nil {
		app.MemorySeconds, app.VCoreSeconds, app.Seconds = a.Held[types[model.Memory].Name], a.Held[types[model.VCores].Name], byType(a.Held)
	}
	if a.Taken != nil {
		app.PreemptedMemorySeconds, app.PreemptedVCoreSeconds, app.PreemptedSeconds = a.Taken[types[model.Memory].Name], a.Taken[types[model.VCores].Name], byType(a.Taken)
	}
	app.PreemptedMB, app.PreemptedVCores = a.Losses.Size[model.Memory], a.Losses.Size[model.VCores]
	app.PreemptedMasters, app.PreemptedOthers = a.Losses.Masters, a.Losses.Others
}

func (rm *ResourceManager) describeRequest(r scheduler.Request) cluster.Request {
	request := cluster.Request{Priority: r.Priority, ID: r.ID, Name: r.Name, Size: rm.resource(r.Size), Count: r.Count, RelaxLocality: !r.Strict, Partition: *r.Partition}
	request.Execution.Type = "GUARANTEED"
	return request
}

func lifetimeOf(app *lifecycle.AppRecord) cluster.Timeout {
	lifetime := lifetimeReport(app)[0].GetApplicationTimeout()
	return cluster.Timeout{Type: "LIFETIME", Expiry: lifetime.GetExpireTime(), Remaining: lifetime.GetRemainingTime()}
}

func (rm *ResourceManager) getAttempts(_ *http.Request, app *lifecycle.AppDetail) (rest.Reply, error) {
	return rest.Wrapped("appAttempts", cluster.Attempts{Attempts: wire.Each(app.Attempts, func(at lifecycle.AttemptRecord) cluster.Attempt {
		attempt := cluster.Attempt{Number: at.ID.Seq, ID: at.ID.String(), Started: at.Started, Finished: at.Ended, State: string(at.State)}
		if app.Hidden || at.AM == nil {
			return attempt
		}
		attempt.Container, attempt.Node, attempt.NodeHTTP = at.AM.Container.String(), at.AM.Node.String(), at.AM.NodeHTTP
		attempt.Logs, attempt.SystemBlacklist, attempt.Ports = rm.logsURL(at.AM.NodeHTTP, at.AM.Container, app.User), new(""), "null"
		if app.Usage != nil && at.ID == app.LastAttempt().ID {
			attempt.Blacklist, attempt.SystemBlacklist = strings.Join(app.Usage.Blacklist, ", "), new(strings.Join(app.AMBlacklist, ", "))
		}
		return attempt
	})}), nil
}

func attemptInPath(r *http.Request) (model.AttemptID, error) {
	app, badApp := rest.ID(r, "app", model.ParseAppID)
	attempt, err := rest.ID(r, "attempt", model.ParseAttemptID)
	if err = cmp.Or(badApp, err); err == nil && attempt.App != app {
		err = rest.NotFound.Errorf("%s is not an attempt of %s", attempt, app)
	}
	return attempt, err
}

func (rm *ResourceManager) getAttempt(r *http.Request) (rest.Reply, error) {
	id, err := attemptInPath(r)
	if err != nil {
		return rest.Reply{}, err
	}
	app, err := rm.record(r.Context(), webCaller(r), id.App)
	if err != nil {
		return rest.Reply{}, err
	}
	at, err := app.Attempt(id)
	if err != nil {
		return rest.Reply{}, javaError(err)
	}
	report := rm.attemptReport(app, *at)
	attempt := cluster.AttemptReport{
		ID: id.String(), Host: report.GetHost(), RPCPort: at.RPCPort, TrackingURL: report.GetTrackingUrl(), OriginalURL: report.GetOriginalTrackingUrl(),
		Diagnostics: at.Diagnostics, State: string(at.State), Started: at.Started, Finished: at.Ended,
	}
	if at.AM != nil {
		attempt.Container = at.AM.Container.String()
	}
	return rest.Quoted("appAttempt", attempt), nil
}

func (rm *ResourceManager) getContainers(r *http.Request) (rest.Reply, error) {
	id, err := attemptInPath(r)
	if err != nil {
		return rest.Reply{}, err
	}
	by := rm.webUser(r)
	grants, err := query(r.Context(), rm.owner, func(m *lifecycle.Manager) ([]lifecycle.Grant, error) { return m.Containers(id, by) })
	return rest.Quoted("containers", cluster.Containers{Containers: wire.Each(grants, rm.describeContainer)}), err
}

func (rm *ResourceManager) getContainer(r *http.Request) (rest.Reply, error) {
	attempt, badAttempt := attemptInPath(r)
	id, err := rest.ID(r, "container", model.ParseContainerID)
	if err = cmp.Or(badAttempt, err); err != nil {
		return rest.Reply{}, err
	} else if id.Attempt != attempt {
		return rest.Reply{}, rest.NotFound.Errorf("%s is not a container of %s", id, attempt)
	}
	by := rm.webUser(r)
	grant, err := query(r.Context(), rm.owner, func(m *lifecycle.Manager) (lifecycle.Grant, error) { return m.Container(id, by) })
	if err != nil {
		return rest.Reply{}, err
	}
	return rest.Quoted("container", rm.describeContainer(grant)), nil
}

func (rm *ResourceManager) describeContainer(c lifecycle.Grant) cluster.Container {
	container := cluster.Container{
		ID: c.ID.String(), MemoryMB: c.Size[model.Memory], VCores: c.Size[model.VCores], AssignedNode: c.Node.String(), Node: c.Node.String(),
		Priority: c.Priority, Started: c.Created.UnixMilli(), Elapsed: time.Since(c.Created).Milliseconds(),
		Logs: rm.logsURL(c.NodeHTTP, c.ID, c.User), State: "RUNNING", NodeHTTP: rm.scheme + c.NodeHTTP,
	}
	for slot, t := range rm.settings.Types {
		container.Resources.Put(t.Name, c.Size[slot])
	}
	return container
}
