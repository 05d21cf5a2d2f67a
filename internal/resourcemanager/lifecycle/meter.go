package lifecycle

import (
	"time"

	"github.com/clew-project/clew/internal/model"
)

// resourceSeconds is in floating point because a large amount times a long life overflows an integer of milliseconds.
type resourceSeconds [model.MaxResourceTypes]float64

func (s *resourceSeconds) add(held model.Resources, during time.Duration) {
	for i := range s {
		s[i] += float64(held[i]) * during.Seconds()
	}
}

func (s *resourceSeconds) byName(types model.ResourceTypes) map[string]int64 {
	if *s == (resourceSeconds{}) {
		return nil
	}
	named := make(map[string]int64, len(types))
	for i, t := range types {
		named[t.Name] = int64(s[i])
	}
	return named
}

// meter sums what an application has held over time.
type meter struct {
	held             model.Resources
	since            time.Time
	total, preempted resourceSeconds
}

func (u *meter) add(now time.Time, change model.Resources) {
	if !now.Equal(u.since) {
		u.total.add(u.held, now.Sub(u.since))
	}
	u.held, u.since = u.held.Plus(change), now
}

func (u *meter) seconds(now time.Time, types model.ResourceTypes) (total, preempted map[string]int64) {
	u.add(now, model.Resources{})
	return u.total.byName(types), u.preempted.byName(types)
}

func (u *meter) restore(record AppRecord, types model.ResourceTypes) {
	for i, t := range types {
		u.total[i], u.preempted[i] = float64(record.Seconds[t.Name]), float64(record.PreemptedSeconds[t.Name])
	}
}
