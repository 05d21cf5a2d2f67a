package ipc

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// queue starts calls of a user, and returns the turns of those that get to run.
func queue(t *testing.T, s *shares, user string, calls int, refused *atomic.Int64) chan *turn {
	running := make(chan *turn, calls)
	for range calls {
		call, admitted := s.join(user, 2, 100)
		if !admitted {
			refused.Add(1)
			continue
		}
		go func() {
			if call.begin(t.Context()) {
				running <- call
				return
			}
			call.leave()
			refused.Add(1)
		}()
	}
	synctest.Wait()
	return running
}

func TestAFloodHoldsUpOnlyItsOwnUser(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var refused atomic.Int64
		s := newShares()
		flood, other := queue(t, s, "flood", maxCallsOfUser+5, &refused), queue(t, s, "other", 1, &refused)
		if len(flood) != 2 || len(other) != 1 || refused.Load() != 5 {
			t.Fatalf("%d of the flood run and %d of the other; %d are refused", len(flood), len(other), refused.Load())
		}
		waiting := <-flood
		Yield(context.WithValue(t.Context(), yieldKey{}, waiting))
		synctest.Wait()
		if len(flood) != 2 {
			t.Errorf("%d run after one has yielded", len(flood))
		}
		time.Sleep(maxTurnWait + time.Millisecond)
		if got := refused.Load(); got != maxCallsOfUser+5-3 {
			t.Errorf("%d are refused once they have waited too long", got)
		}
		for _, call := range []*turn{waiting, <-flood, <-flood, <-other} {
			call.leave()
		}
		if len(s.users)+len(s.running) != 0 {
			t.Errorf("%d users and %d calls are left", len(s.users), len(s.running))
		}
	})
}

func TestManyUsersRunFewCallsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var refused atomic.Int64
		s, running := newShares(), 0
		for user := range maxRunning {
			running += len(queue(t, s, fmt.Sprint(user), 3, &refused))
		}
		if running != maxRunning {
			t.Errorf("%d calls run", running)
		}
	})
}

func TestAUserWhoDoesNotReadIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var refused atomic.Int64
		s := newShares()
		unread := <-queue(t, s, "slow", 1, &refused)
		unread.respond(maxBytesOfUser)
		if len(queue(t, s, "slow", 1, &refused)) != 0 || len(queue(t, s, "other", 1, &refused)) != 1 {
			t.Error("a reply that is not read must stop its own user, and no other")
		}
		unread.leave()
		if len(queue(t, s, "slow", 1, &refused)) != 1 {
			t.Error("the user is still refused")
		}
	})
}
