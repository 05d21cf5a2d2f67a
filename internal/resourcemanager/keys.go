package resourcemanager

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/clew-project/clew/internal/hadoop/pb"
	"github.com/clew-project/clew/internal/hadoop/token"
	"github.com/clew-project/clew/internal/resourcemanager/lifecycle"
	"github.com/clew-project/clew/internal/wire"
)

// sharedKey is a key that the nodes check tokens with. They hold two, so a new one is sent before it is used.
// Nodes get it at each registration, so it is new at each start.
type sharedKey struct{ signing, newest atomic.Pointer[signingKey] }

// signingKey keeps its keyed hashes, as making one costs more than a token's password.
type signingKey struct {
	token.Key
	macs sync.Pool
}

// prepare has a new key sent to the nodes. They tell it from the last by its id alone, which may be another ResourceManager's.
func (k *sharedKey) prepare() {
	key := token.NewKey(rand.Int32())
	k.newest.Store(&signingKey{Key: key, macs: sync.Pool{New: func() any { return key.Signer() }}})
}

func (k *sharedKey) activate() { k.signing.Store(k.newest.Load()) }

func (k *sharedKey) current() token.Key { return k.signing.Load().Key }

// ifNew returns the key that a node lacks, or nil.
func (k *sharedKey) ifNew(known wire.KnownKey) *pb.MasterKey {
	if newest := k.newest.Load(); !known.Any || known.ID != newest.ID {
		return newest.PB()
	}
	return nil
}

func (rm *ResourceManager) startRollingKeys(id identity) {
	ages := rm.settings.tokens
	rm.workers.Go(func() { rm.rollSharedKey(&rm.signer.container, ages.containerKeyAge, func() {}) })
	rm.workers.Go(func() {
		rm.rollSharedKey(&rm.signer.node, ages.nmKeyAge, func() { rm.owner.post((*lifecycle.Manager).ForgetNodeTokens) })
	})
	rm.workers.Go(func() { rm.rollMasterKey(id) })
}

// sleep reports whether the daemon still runs afterwards.
func (rm *ResourceManager) sleep(length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-rm.running.Done():
		return false
	}
}

func (rm *ResourceManager) rollSharedKey(key *sharedKey, age time.Duration, activated func()) {
	// By then every node has either had a heartbeat or been lost.
	notice := min(rm.settings.NodeExpiry*3/2, age/2)
	for rm.sleep(age - notice) {
		if key.prepare(); rm.sleep(notice) {
			key.activate()
			activated()
		}
	}
}

// rollMasterKey stores each key before it is used. The one before stays good until the next, and masters get a new token meanwhile.
func (rm *ResourceManager) rollMasterKey(id identity) {
	age := rm.settings.tokens.masterKeyAge
	for due := time.UnixMilli(id.AMRMKeyMade).Add(age); rm.sleep(time.Until(due)); {
		key, next := token.NewKey(id.AMRMKeyID+1), id
		next.OlderKeyID, next.OlderKey, next.AMRMKeyID, next.AMRMKey, next.AMRMKeyMade = id.AMRMKeyID, id.AMRMKey, key.ID, key.Secret, time.Now().UnixMilli()
		if err := rm.storeIdentity(next); err != nil {
			rm.log.Warn("cannot store a new key for the masters' tokens; the old one stays", "error", err)
			due = time.Now().Add(min(age, time.Minute))
			continue
		}
		rm.signer.amrm.Roll(key)
		id, due = next, time.Now().Add(age)
	}
}
