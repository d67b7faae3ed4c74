// Package budget bounds the memory that requests hold, and shares it so that whoever fills it is the one to suffer.
//
// Each request has a Claim, which counts toward the accounts of its tenant, its caller and its server. A request that
// does not fit is refused, since it has not run. Work that has begun, such as a result or a script, waits for room.
// So that half-done work cannot block itself, a little of it may go on outside the budget: see overdraft.go.
package budget

import (
	"errors"
	"log/slog"
	"maps"
	"runtime/debug"
	"sync"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// share is the part of memory that messages get. One takes up to five times its
// size as it is read and written again, and the collector needs room too.
const share = 8

// OfMemory returns the size that suits the least of GOMEMLIMIT, the cgroup's limit and the machine's memory.
func OfMemory() int { return int(min(uint64(debug.SetMemoryLimit(-1)), available()) / share) }

// OfProcesses returns what child processes may use together: half of the cgroup's limit or of the machine's memory.
func OfProcesses() int64 { return int64(available() / 2) }

var available = sync.OnceValue(func() uint64 {
	least := ^uint64(0)
	for _, find := range []memlimit.Provider{memlimit.FromCgroup, memlimit.FromSystem} {
		if limit, err := find(); err == nil {
			least = min(least, limit)
		}
	}
	return least
})

// ErrFull reports that there is no room for a claim's party.
var ErrFull = errors.New("the gateway has no memory to spare")

// Budget is the memory for one gateway's requests. A nil Budget bounds nothing.
type Budget struct {
	size int
	// spillDir returns the folder for answers that wait on disk.
	spillDir func() (string, error)
	log      *slog.Logger

	// mu guards the rest, and every claim and account.
	mu                        sync.Mutex
	free                      int
	tenants, callers, servers accounts
	// waiters are in the order that they came.
	waiters []*waiter
	// freed counts the bytes that have been given back since the waiters were last tried.
	freed int
	// overdrafts are the claims that may go on outside the budget.
	overdrafts []*Claim
	// spilled is the size of the answers that wait on disk.
	spilled int
}

// New returns a budget of size bytes, which logs its refusals.
func New(size int, spillDir func() (string, error), log *slog.Logger) *Budget {
	return &Budget{size: size, spillDir: spillDir, log: log, free: size}
}

// Size is also the most that a result may be, since one that overdraws must still fit in memory.
func (b *Budget) Size() int { return b.size }

// account is what one tenant, caller or server holds. A nil account holds nothing.
type account struct {
	held int
	// claims counts those that point to the account.
	claims int
	// spilled is the size of its answers on disk. It is not kept for servers.
	spilled int
	// started is kept for tenants only. It is the part of held with which scripts have started.
	started int

	// The rest is kept for callers only.
	waiting, parked int
	// stuckSince is when a result first found no room, if the caller has made none since.
	stuckSince time.Time
	loggedAt   time.Time
	// refusals counts those since loggedAt.
	refusals int
}

func (a *account) holds() int {
	if a == nil {
		return 0
	}
	return a.held
}

func (a *account) add(n int) {
	if a != nil {
		a.held += n
	}
}

func (a *account) hasSpilled() int {
	if a == nil {
		return 0
	}
	return a.spilled
}

func (a *account) scriptStarts() int {
	if a == nil {
		return 0
	}
	return a.started
}

func (a *account) addScriptStart(n int) {
	if a != nil {
		a.started += n
	}
}

func (a *account) close() {
	if a != nil {
		a.claims--
	}
}

// accounts keeps an account after its last claim, so that the next call allocates none, until there are many.
type accounts struct {
	byName  map[string]*account
	sweepAt int
}

// open returns the account of a name, or nil for the empty name. The claim that keeps it must close it.
func (t *accounts) open(name string) *account {
	if name == "" {
		return nil
	}
	a := t.byName[name]
	if a == nil {
		t.makeRoom()
		a = new(account)
		t.byName[name] = a
	}
	a.claims++
	return a
}

func (t *accounts) makeRoom() {
	if t.byName == nil {
		t.byName = map[string]*account{}
	}
	if len(t.byName) >= t.sweepAt {
		maps.DeleteFunc(t.byName, func(_ string, a *account) bool { return a.claims == 0 })
		t.sweepAt = 2*len(t.byName) + 4096
	}
}

// logInterval is the least time between two lines about one caller.
const logInterval = time.Minute

// refuse logs that a claim has found no room, with what shows whose doing that is. The lock is not held.
func (c *Claim) refuse() error {
	if line := c.noteRefusal(); line != nil {
		c.budget.log.Warn("no memory to spare, so a request was refused", line...)
	}
	return ErrFull
}

func (c *Claim) noteRefusal() (line []any) {
	b := c.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if c.caller == nil {
		return nil
	}
	c.caller.refusals++
	if time.Since(c.caller.loggedAt) < logInterval {
		return nil
	}
	line = []any{
		"tenant", c.tenantName, "caller", c.callerName, "upstream", c.serverName, "refusals", c.caller.refusals,
		"tenant_holds", c.tenant.holds(), "caller_holds", c.caller.holds(), "upstream_holds", c.server.holds(),
		"free", b.free,
	}
	c.caller.loggedAt = time.Now()
	c.caller.refusals = 0
	return line
}
