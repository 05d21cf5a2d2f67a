package startup

import (
	"runtime/metrics"
	"testing"
	"testing/synctest"
	"time"
)

func gcPercent() uint64 {
	sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func TestTheUsualPaceComesBack(t *testing.T) {
	End()
	usual := gcPercent()
	for gogc, starting := range map[string]uint64{"": startingPercent, "50": usual} {
		t.Setenv("GOGC", gogc)
		synctest.Test(t, func(t *testing.T) {
			begin()
			during := gcPercent()
			time.Sleep(longestStart)
			if synctest.Wait(); during != starting || gcPercent() != usual {
				t.Errorf("with GOGC=%s the pace is %d and then %d; want %d and then %d", gogc, during, gcPercent(), starting, usual)
			}
		})
	}
}
