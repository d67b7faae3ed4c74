package keyring

import (
	"crypto/sha256"
	"slices"
	"time"

	"github.com/mcpgateway/mcp-gateway/auth"
	"github.com/mcpgateway/mcp-gateway/config"
)

// A caller's accounts, folders and sessions are kept under its ID, which has its key's name. When the key ends, that
// name starts a new generation, with another ID. So nothing passes to the next key, however late it is deleted.

// place is a name within a tenant.
type place struct{ tenant, name string }

// Ending is a generation of a name that is over.
type Ending struct {
	Tenant, Name string
	Generation   int64
	// Revoked is false for a key that was only taken away, perhaps by mistake, and so may come back.
	Revoked bool
	At      time.Time
}

// CallerID returns the ID that the generation had.
func (e Ending) CallerID() string { return auth.KeyCallerID(e.Tenant, e.Name, e.Generation) }

// departureOf returns the Hash of the record which says that the file has lost a key.
// It is not the key's own, since the key is not refused and may be put back.
func departureOf(key Hash) Hash { return sha256.Sum256(append([]byte("\x00departed"), key[:]...)) }

// indexEndings brings the endings up to date with one credential's records.
func (r *Ring) indexEndings(c *credential) {
	for _, record := range c.records {
		if !record.EndsCaller {
			continue
		}
		at := place{record.Tenant, record.Name}
		i, listed := slices.BinarySearchFunc(r.endings[at], record, byTimeAndHash)
		if listed != isUndone(record, c.records) {
			continue
		}
		if listed {
			r.endings[at] = slices.Delete(r.endings[at], i, i+1)
		} else {
			r.endings[at] = slices.Insert(r.endings[at], i, record)
			r.untaken[at] = true
		}
		r.changed = append(r.changed, at)
		for _, key := range r.active[at.tenant][at.name] {
			r.credentials[key.Hash].caller.Store(nil)
		}
	}
}

// changedNames returns each name whose endings have changed, in the order of the changes.
func (r *Ring) changedNames() []place {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.changed
}

func byTimeAndHash(a, b *Record) int {
	if a.Time != b.Time {
		return byTime(a, b)
	}
	return slices.Compare(a.Hash[:], b.Hash[:])
}

// withGeneration returns a key of a tenant with the generation that its name has now.
func (r *Ring) withGeneration(tenant string, key config.Key) config.Key {
	r.mu.RLock()
	defer r.mu.RUnlock()
	key.Generation = r.generation(place{tenant, key.Name}, key.SHA256)
	return key
}

func (r *Ring) generation(at place, key Hash) int64 {
	for _, ending := range slices.Backward(r.endings[at]) {
		if ending.Hash != departureOf(key) {
			return ending.Time
		}
	}
	return 0
}

// returnOf returns the record that takes back the departure of a key which is in the file again, or nil.
func (r *Ring) returnOf(tenant, name string, departure Hash) *Record {
	r.mu.RLock()
	defer r.mu.RUnlock()
	endings := r.endings[place{tenant, name}]
	if len(endings) == 0 || endings[len(endings)-1].Hash != departure {
		return nil
	}
	return endings[len(endings)-1].takenBack()
}

// TakeEndings returns the endings of each name that has had a new one since the last call.
func (r *Ring) TakeEndings() (taken []Ending) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for at := range r.untaken {
		var generation int64
		for _, record := range r.endings[at] {
			if record.Time != generation {
				taken = append(taken, Ending{at.tenant, at.name, generation, record.Refuses(), time.UnixMicro(record.Time)})
			}
			generation = record.Time
		}
	}
	clear(r.untaken)
	return taken
}

// HasEnded reports whether an ending still stands: it has not been undone, and its key is not back.
func (c *Callers) HasEnded(e Ending) bool {
	if key, ok := c.Find(e.Tenant, e.Name); ok {
		return key.Generation != e.Generation
	}
	return c.ring.withGeneration(e.Tenant, config.Key{Name: e.Name}).Generation > e.Generation
}
