package history

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/mcpgateway/mcp-gateway/internal/clip"
)

const (
	// maxNames is how many callers, groups, servers or tools of one tenant a process counts apart in a day.
	maxNames = 10_000
	// maxNameSize is where a name is cut, in bytes. PostgreSQL cannot index a very long one.
	maxNameSize = 256
	// otherName stands for names that are not in the catalog, or are over a limit.
	otherName = "_OTHER"
	// maxClosed is how many counts of past minutes wait for a database that is down.
	maxClosed = 100_000
)

// usageScope is a set of names that share the limit of maxNames.
type usageScope struct {
	// day is its beginning, in Unix seconds.
	day       int64
	dimension Dimension
	tenant    string
}

type usageKey struct {
	usageScope
	// server is set only for a tool. It is kept apart from name so that counting joins no strings.
	server, name string
	// kind and issuer are set only for a caller.
	kind, issuer string
}

// callerSeparator stands between a caller's name, kind and issuer where they are stored. Only the name can have one.
const callerSeparator = "\x1f"

func (k *usageKey) storedName() string {
	switch {
	case k.server != "":
		return k.server + separator + k.name
	case k.kind != "":
		return k.name + callerSeparator + k.kind + callerSeparator + k.issuer
	}
	return k.name
}

// splitCaller returns the parts of a caller's storedName.
func splitCaller(stored string) (name, kind, issuer string) {
	parts := strings.Split(stored, callerSeparator)
	if len(parts) < 3 {
		return stored, "", ""
	}
	end := len(parts) - 2
	return strings.Join(parts[:end], callerSeparator), parts[end], parts[end+1]
}

// tally is what usage knows of some calls. The failures include the refusals.
type tally struct{ calls, failures, refusals, micros int64 }

func (t *tally) add(more tally) {
	t.calls += more.calls
	t.failures += more.failures
	t.refusals += more.refusals
	t.micros += more.micros
}

// usageDelta is what one name has gained in one minute.
type usageDelta struct {
	usageKey
	// minute is its beginning, in Unix seconds.
	minute int64
	tally
}

// usageCounter counts calls in memory. The zero value is ready. It is not safe for concurrent use.
type usageCounter struct {
	// deltas keeps the keys of the whole day, so that names can be counted against the limit.
	deltas map[usageKey]*usageDelta
	names  map[usageScope]int
	// changed lists the deltas that are not zero, and closed has what they held of other minutes.
	changed []*usageDelta
	closed  []usageDelta
	// blurred is the time in which closed was full, so that calls were counted in the right day but an earlier minute.
	blurred storedGap
	day     int64
}

func (c *usageCounter) count(e *Entry) {
	day := days.start(e.Time.Unix())
	if day > c.day || c.deltas == nil {
		c.day = day
		c.deltas = map[usageKey]*usageDelta{}
		c.names = map[usageScope]int{}
	}
	one := tally{calls: 1, micros: e.Took.Microseconds()}
	if e.Failed {
		one.failures = 1
	}
	if e.refused() {
		one.refusals = 1
	}
	minute := minutes.start(e.Time.Unix())
	tenant := storable(e.Tenant)
	add := func(dimension Dimension, server, name string) {
		key := usageKey{usageScope: usageScope{day, dimension, tenant}, server: storable(server), name: storable(name)}
		if dimension == ByCaller && name != "" {
			key.kind, key.issuer = e.CallerKind, storable(e.Issuer)
		}
		delta := c.delta(key)
		c.moveTo(minute, delta)
		delta.add(one)
	}
	add(ByTenant, "", "")
	add(ByCaller, "", e.Caller)
	add(ByServer, "", cmp.Or(e.Server, otherName))
	if e.InCatalog {
		add(ByTool, e.Server, e.Tool)
	} else {
		add(ByTool, "", otherName)
	}
	for _, group := range e.Groups {
		add(ByGroup, "", group)
	}
	if len(e.Groups) == 0 {
		add(ByGroup, "", "")
	}
}

// moveTo makes a delta ready to count a call of this minute.
func (c *usageCounter) moveTo(minute int64, delta *usageDelta) {
	switch {
	case delta.calls == 0:
		delta.minute = minute
		c.changed = append(c.changed, delta)
	case delta.minute == minute:
	case len(c.closed) < maxClosed:
		c.closed = append(c.closed, *delta)
		*delta = usageDelta{usageKey: delta.usageKey, minute: minute}
	default:
		c.blurred.extend(delta.minute * int64(time.Second))
		c.blurred.extend((minute + minutes.seconds) * int64(time.Second))
	}
}

func (c *usageCounter) delta(key usageKey) *usageDelta {
	if delta := c.deltas[key]; delta != nil {
		return delta
	}
	if c.names[key.usageScope] >= maxNames && key.name != otherName {
		return c.delta(usageKey{usageScope: key.usageScope, name: otherName})
	}
	// The strings may be parts of a request's buffer.
	key.tenant = strings.Clone(key.tenant)
	key.server = strings.Clone(key.server)
	key.name = strings.Clone(key.name)
	key.issuer = strings.Clone(key.issuer)
	delta := &usageDelta{usageKey: key}
	c.deltas[key] = delta
	c.names[key.usageScope]++
	return delta
}

// take returns what was counted since the last take.
func (c *usageCounter) take() (taken []usageDelta, gaps []storedGap) {
	taken = slices.Grow(c.closed, len(c.changed))
	for _, delta := range c.changed {
		taken = append(taken, *delta)
		delta.tally = tally{}
	}
	if c.blurred.lines > 0 {
		gaps = []storedGap{{cause: CauseDropped, subject: usageByMinute, first: c.blurred.first, last: c.blurred.last}}
	}
	c.changed, c.closed, c.blurred = nil, nil, storedGap{}
	return taken, gaps
}

// storable returns a name that PostgreSQL takes as text. One that it refused would block every later write.
func storable(name string) string {
	name = clip.Bytes(name, maxNameSize)
	name = strings.ReplaceAll(name, "\x00", "\uFFFD")
	return strings.ToValidUTF8(name, "\uFFFD")
}
