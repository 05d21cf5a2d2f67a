package lifecycle

import (
	"strings"
	"testing"

	"github.com/clew-project/clew/internal/model"
)

func TestAStartMayArriveAfterItsNodeHasRegisteredAgain(t *testing.T) {
	for name, c := range map[string]struct {
		remembers, seen bool
		then            func(*rig, Grant)
		status          model.ExitStatus
		says            string
	}{
		"it runs":                  {remembers: true, then: func(r *rig, worker Grant) { r.exit(worker, 7) }, status: 7},
		"it never arrives":         {remembers: true, then: func(r *rig, _ Grant) { r.wait(r.settings.AllocationExpiry) }, status: model.ExitAborted, says: "unused"},
		"the node has none":        {status: model.ExitAborted, says: "restarted"},
		"it was seen, and is gone": {remembers: true, seen: true, status: model.ExitAborted, says: "no longer reports", then: func(*rig, Grant) {}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.join(1)
			r.submit()
			master, _ := r.start()
			worker := r.ask(master.ID.Attempt, Ask{Requests: want(1)}).Granted[0]
			if c.seen {
				r.beat(worker.Node)
			}
			again := registrationOf(1, []Grant{master})
			again.Remembers = c.remembers
			r.RegisterNode(again)
			if c.remembers {
				if exits := r.ask(master.ID.Attempt, Ask{}).Exits; len(exits) != 0 || r.container(worker.ID) == nil {
					t.Fatalf("the container is given up: %+v", exits)
				}
				r.Heartbeat(Heartbeat{Node: worker.Node, Running: []model.ContainerID{master.ID}}, func(Orders) {})
				r.settle()
				c.then(r, worker)
			}
			exits := r.ask(master.ID.Attempt, Ask{}).Exits
			if len(exits) != 1 || exits[0].Status != c.status || !strings.Contains(exits[0].Diagnostics, c.says) || len(r.allContainers()) != 1 {
				t.Fatalf("exits %+v, and %d containers", exits, len(r.allContainers()))
			}
		})
	}
}

func TestContainersOutliveAnEpochThatWrapsRound(t *testing.T) {
	r := newRig(t, func(r *rig) { r.settings.Epoch = 8 })
	r.join(1)
	id, _ := r.submit()
	master, _ := r.start()
	worker := r.ask(master.ID.Attempt, Ask{Requests: want(1)}).Granted[0]

	r.settings.Epoch = 4
	r.restart()
	r.join(1, master, worker)
	if r.container(master.ID) == nil || r.container(worker.ID) == nil {
		t.Fatalf("of the containers of epoch %d, epoch %d has %v", worker.ID.Epoch(), r.settings.Epoch, r.allContainers())
	}
	r.expectApp(id, Accepted, 1, "")
}
