// Package keyring holds the keys that are made at run time, the revocations of any key or user, and blocked people.
//
// Each change of a credential is a Record, and records are only ever added. So any two collections of
// them can be joined, in any order, and no revocation is lost. A Ring indexes the records in memory.
// Callers says which keys work under a configuration, and an Edit makes the records of a change.
// In the store the records lie in pages that never change, and an Index lists the pages and holds the newest records.
package keyring

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpgateway/mcp-gateway/auth"
)

// Ring is every record that this process knows. It is safe for concurrent use.
type Ring struct {
	mu sync.RWMutex
	contents
	// changed lists a name each time that its endings change. It only grows, so a length marks a moment.
	changed []place
	// pagesLost wakes KeepPages.
	pagesLost chan struct{}
}

type contents struct {
	credentials map[Hash]*credential
	// active finds keys by tenant and name. Two have one name only after two histories were joined.
	active map[string]map[string][]*Record
	// pages are the records of each page that has been read or written.
	pages map[PageID][]*Record
	// endings are, by Time, the records that end a caller and are not undone. untaken is for TakeEndings.
	endings map[place][]*Record
	untaken map[place]bool
	// blocks are the records that have a Person.
	blocks []*Record

	activeCount, personalCount int
	latest                     int64
}

type credential struct {
	// records are ordered by Time.
	records []*Record
	current *Record
	// caller is made when an active key is first used.
	caller atomic.Pointer[auth.Caller]
}

// New returns an empty Ring.
func New() *Ring {
	return &Ring{pagesLost: make(chan struct{}, 1), contents: contents{
		credentials: map[Hash]*credential{},
		active:      map[string]map[string][]*Record{},
		pages:       map[PageID][]*Record{},
		endings:     map[place][]*Record{},
		untaken:     map[place]bool{},
	}}
}

// Add puts records in force. One that is known already changes nothing.
func (r *Ring) Add(records []*Record) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, record := range records {
		r.add(record)
	}
}

func (r *Ring) add(record *Record) {
	c := r.credentials[record.Hash]
	if c == nil {
		c = new(credential)
		r.credentials[record.Hash] = c
	}
	at, known := slices.BinarySearchFunc(c.records, record, byTime)
	if known {
		return
	}
	c.records = slices.Insert(c.records, at, record)
	r.latest = max(r.latest, record.Time)

	r.unindex(c.current)
	c.current = inForce(c.records)
	c.caller.Store(nil)
	r.index(c.current)
	r.indexEndings(c)
	if record.Person != nil {
		r.blocks = append(r.blocks, record)
	}
}

// byTime breaks ties, so that every replica finds the same order. One change may undo several records of a credential.
func byTime(a, b *Record) int {
	return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.State, b.State), cmp.Compare(a.Undoes, b.Undoes))
}

func (r *Ring) index(key *Record) {
	if !key.isActive() {
		return
	}
	if r.active[key.Tenant] == nil {
		r.active[key.Tenant] = map[string][]*Record{}
	}
	names := r.active[key.Tenant]
	names[key.Name] = append(names[key.Name], key)
	r.activeCount++
	if key.Personal {
		r.personalCount++
	}
}

func (r *Ring) unindex(key *Record) {
	if !key.isActive() {
		return
	}
	names := r.active[key.Tenant]
	names[key.Name] = slices.DeleteFunc(names[key.Name], func(other *Record) bool { return other == key })
	if len(names[key.Name]) == 0 {
		delete(names, key.Name)
	}
	if len(names) == 0 {
		delete(r.active, key.Tenant)
	}
	r.activeCount--
	if key.Personal {
		r.personalCount--
	}
}

// Replace gives r the records of another Ring, which must not be used again.
func (r *Ring) Replace(other *Ring) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, endings := range []map[place][]*Record{r.endings, other.endings} {
		for at := range endings {
			if slices.CompareFunc(r.endings[at], other.endings[at], byTimeAndHash) != 0 {
				r.changed = append(r.changed, at)
			}
		}
	}
	r.contents = other.contents
}

// Current returns the record that is in force for a credential, or nil.
func (r *Ring) Current(hash Hash) *Record {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if c := r.credentials[hash]; c != nil {
		return c.current
	}
	return nil
}

// lookup is Current, and for an active key also returns the caller.
func (r *Ring) lookup(hash Hash) (*Record, *auth.Caller) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	c := r.credentials[hash]
	if c == nil || c.current == nil {
		return nil, nil
	}
	if c.current.State != Active {
		return c.current, nil
	}
	if c.caller.Load() == nil {
		key := c.current.Key()
		key.Generation = r.generation(place{c.current.Tenant, key.Name}, hash)
		c.caller.CompareAndSwap(nil, auth.KeyCaller(c.current.Tenant, key))
	}
	return c.current, c.caller.Load()
}

// named returns the active keys of a tenant that have a name.
func (r *Ring) named(tenant, name string) []*Record {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.Clone(r.active[tenant][name])
}

// keys returns the active keys of a tenant, in no order.
func (r *Ring) keys(tenant string) []*Record {
	r.mu.RLock()
	defer r.mu.RUnlock()
	keys := make([]*Record, 0, len(r.active[tenant]))
	for _, named := range r.active[tenant] {
		keys = append(keys, named...)
	}
	return keys
}

// Tenants returns, sorted, the tenants that have an active key.
func (r *Ring) Tenants() []string {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.Sorted(maps.Keys(r.active))
}

// HasPersonalKeys reports whether any stored key is marked as one person's.
func (r *Ring) HasPersonalKeys() bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.personalCount > 0
}

// Stamp gives the records of a new change a Time later than any that is known, and returns it.
func (r *Ring) Stamp(records []*Record) int64 {
	r.mu.RLock()
	defer r.mu.RUnlock()
	now := max(time.Now().UnixMicro(), r.latest+1)
	for _, record := range records {
		record.Time = now
	}
	return now
}

// Undo returns the records that take back the change with a Time. Their own Time is not set.
func (c *Callers) Undo(change int64) []*Record { return c.ring.undo(change) }

func (r *Ring) undo(change int64) []*Record {
	r.mu.RLock()
	defer r.mu.RUnlock()
	var undoing []*Record
	for _, c := range r.credentials {
		i := slices.IndexFunc(c.records, func(record *Record) bool { return record.Time == change })
		if i < 0 {
			continue
		}
		restored := c.records[i].takenBack()
		restored.EndsCaller = c.records[i].State == Active
		if before := inForce(c.records[:i]); before.isActive() {
			restored = new(*before)
		}
		restored.Undoes = change
		undoing = append(undoing, restored)
	}
	return undoing
}

// preview returns the record that would be in force for each credential of a change, and changes nothing.
func (r *Ring) preview(records []*Record) map[Hash]*Record {
	r.mu.RLock()
	defer r.mu.RUnlock()
	preview := map[Hash]*Record{}
	for _, record := range records {
		var earlier []*Record
		if c := r.credentials[record.Hash]; c != nil {
			earlier = c.records
		}
		preview[record.Hash] = inForce(append(slices.Clip(earlier), record))
	}
	return preview
}
