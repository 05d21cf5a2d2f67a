package v2

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/clew-project/clew/internal/lazy"
	"github.com/clew-project/clew/internal/model"
	"github.com/clew-project/clew/internal/timeline/api"
	"github.com/clew-project/clew/internal/timeline/kv"
)

// Flow is what an application belongs to. Its JSON is a stored format.
type Flow struct {
	User    string `json:"user"`
	Name    string `json:"name"`
	Version string `json:"version"`
	Run     int64  `json:"run"`
	ViewACL string `json:"viewAcl,omitempty"`
	Started int64  `json:"started"`
	Ended   int64  `json:"ended,omitempty"`
}

const dayMillis = int64(24 * time.Hour / time.Millisecond)

var uuid = lazy.Regexp(`-?[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}`)

// flowOf follows YARN: the tags say, or else the application's name is the flow's and its start is the run.
func (s *Store) flowOf(app model.AppID, info api.Info) Flow {
	f := Flow{User: info.Text(api.AppUser), Name: info.Text(api.AppName), Version: "1", Started: info.Int(api.AppSubmitted), ViewACL: info.Text(api.AppViewACL)}
	if f.Run = f.Started; f.Name == "N/A" {
		f.Name = ""
	}
	for _, tag := range api.As[[]string](info[api.AppTags]) {
		switch name, value, _ := strings.Cut(tag, ":"); strings.ToUpper(name) {
		case "TIMELINE_FLOW_NAME_TAG":
			f.Name = cmp.Or(value, f.Name)
		case "TIMELINE_FLOW_VERSION_TAG":
			f.Version = cmp.Or(value, f.Version)
		case "TIMELINE_FLOW_RUN_ID_TAG":
			if run, err := strconv.ParseInt(value, 10, 64); err == nil {
				f.Run = run
			}
		}
	}
	f.Name = uuid().ReplaceAllString(f.Name, "")
	if s.MaxFlowName > 0 {
		f.Name = fmt.Sprintf("%.*s", s.MaxFlowName, f.Name)
	}
	f.Name = cmp.Or(strings.ToValidUTF8(f.Name[:min(len(f.Name), api.MaxName)], ""), fmt.Sprintf("flow_%d_%d", app.Cluster, app.Seq))
	return f
}

// App names an application among the clusters that share a store.
type App struct {
	Cluster string
	ID      model.AppID
}

func (a App) in(table kv.Key) kv.Key { return table.Text(a.Cluster) + a.field() }
func (a App) field() kv.Key          { return kv.Key("").Desc(a.ID.Cluster).Desc(int64(a.ID.Seq)) }

func readAppID(fields *kv.Fields) model.AppID {
	return model.AppID{Cluster: fields.Desc(), Seq: int32(fields.Desc())}
}

// byID leads to the rows of a type and an id, one for each prefix.
func (a App) byID(entityType, id string) kv.Key { return a.in(kv.V2Entities).Text(entityType).Text(id) }

// find returns the application's own row, and its flow if the ResourceManager has published that.
func (a App) find(tx *kv.Tx) (row kv.Row, flow Flow) {
	value, found := tx.Get(a.byID(api.AppType, a.ID.String()).Int(0))
	if found {
		row = kv.Read(value).Row()
		flow, _ = kv.Load[Flow](tx, row.Cell(flowCell))
	}
	return row, flow
}

// runsOf begins the keys of a flow's applications, by run and then by id, both downwards.
func runsOf(cluster, user, flow string) kv.Key { return kv.V2Runs.Text(cluster).Text(user).Text(flow) }

// noteFlow files an application under its run, and under the days on which it began and ended.
func (p *putter) noteFlow(e *Entity) {
	was := p.flow
	if p.flow.User == "" && e.Info.Text(api.AppUser) != "" {
		p.flow = p.flowOf(p.app.ID, e.Info)
	}
	if _, given := e.Info[api.AppViewACL]; given {
		p.flow.ViewACL = e.Info.Text(api.AppViewACL)
	}
	for _, event := range e.Events {
		if event.ID == api.AppFinished {
			p.flow.Ended = event.Time
		}
	}
	f := p.flow
	if f.User == "" || f == was {
		return
	}
	p.tx.Put(p.appRow.Cell(flowCell), kv.Encode(p.tx, f))
	p.appRow.Index(p.tx, runsOf(p.app.Cluster, f.User, f.Name).Desc(f.Run)+p.app.field(), p.appRow.Value())
	for _, at := range []int64{f.Started, cmp.Or(f.Ended, f.Started)} {
		key := kv.V2Actives.Text(p.app.Cluster).Desc(at-at%dayMillis).Text(f.User).Text(f.Name).Desc(f.Run) + p.app.field()
		p.appRow.Index(p.tx, key, kv.Key(f.Version))
	}
}
