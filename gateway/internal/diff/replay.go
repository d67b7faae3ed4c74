package diff

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/policy"
	"github.com/mcpgateway/mcp-gateway/telemetry"
	"github.com/mcpgateway/mcp-gateway/telemetry/history"
)

const (
	// maxReplayRows is how many of Replay.Changes a report lists. The totals count them all.
	maxReplayRows = 10_000
	// maxWaiting is how many bytes of lines may wait for their callers' labels to be worked out.
	maxWaiting = 128 << 20
)

// Calls visits audit lines, in any order, and returns the span that they cover.
type Calls func(visit func(line []byte)) (history.Span, error)

// Replay is how recorded calls would fare after the change. Limits and hooks are left out.
type Replay struct {
	history.Span
	// Calls were replayed. Skipped are those of callers, servers and tools that are gone even before the change.
	Calls   int `json:"calls"`
	Skipped int `json:"skipped"`
	// These count the calls that the change would refuse, hold for a person, or let run at once.
	Refused int `json:"refused"`
	Held    int `json:"held"`
	Allowed int `json:"allowed"`
	// Changes says whose they are, with refusals first, and then the most calls.
	Changes []CallChange `json:"changes"`
	// Open are the rules that could not be replayed.
	Open []OpenRule `json:"open"`
}

// CallChange counts one caller's calls of one name that would fare differently.
type CallChange struct {
	Tenant string `json:"tenant"`
	Caller string `json:"caller"`
	// Name is server__name.
	Name string `json:"name"`
	// Was and Now are allow, confirm, approve or deny.
	Was config.Action `json:"was"`
	Now config.Action `json:"now"`
	// Why names the list or rule that decides now.
	Why   string `json:"why,omitempty"`
	Calls int    `json:"calls"`
}

// OpenRule counts the calls whose lines lack something that a rule reads.
type OpenRule struct {
	Rule string `json:"rule"`
	// Lacks is a variable of conditions, such as "args".
	Lacks string `json:"lacks"`
	Calls int    `json:"calls"`
}

// replayer counts in maps whose keys have no Calls.
type replayer struct {
	*comparison
	Replay
	changes map[CallChange]int
	open    map[OpenRule]int
	// sameLabels reports that the labels in a line hold for both sides.
	sameLabels bool
	// waiting are the calls that need their callers' labels, and waitingSize is that of their lines.
	waiting     []*recordedCall
	waitingSize int
}

func (c *comparison) replay(calls Calls) (*Replay, error) {
	r := &replayer{comparison: c, changes: map[CallChange]int{}, open: map[OpenRule]int{}}
	before, after := c.before.Config, c.after.Config
	r.sameLabels = reflect.DeepEqual(before.Labels, after.Labels) && before.LabelLife == after.LabelLife
	var err error
	if r.Span, err = calls(r.replayLine); err != nil {
		return nil, err
	}
	r.replayWaiting()
	for _, change := range slices.SortedFunc(maps.Keys(r.changes), r.byImportance) {
		if len(r.Changes) < maxReplayRows {
			change.Calls = r.changes[change]
			r.Changes = append(r.Changes, change)
		}
	}
	for rule, calls := range r.open {
		rule.Calls = calls
		r.Open = append(r.Open, rule)
	}
	slices.SortFunc(r.Open, func(a, b OpenRule) int {
		return cmp.Or(b.Calls-a.Calls, cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Lacks, b.Lacks))
	})
	return &r.Replay, nil
}

func (r *replayer) byImportance(a, b CallChange) int {
	return cmp.Or(policy.Strength(b.Now)-policy.Strength(a.Now), r.changes[b]-r.changes[a],
		cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.Caller, b.Caller), cmp.Compare(a.Name, b.Name),
		cmp.Compare(a.Why, b.Why), cmp.Compare(a.Was, b.Was))
}

// replayLine judges a call on both sides, so that only this change counts, and not those made since the call.
func (r *replayer) replayLine(line []byte) {
	call := r.before.readCall(line)
	if call == nil || !r.shows(call.Tenant) {
		return
	}
	was, possible := r.before.judge(call, nil)
	if !possible {
		r.Skipped++
		return
	}
	r.Calls++
	now, _ := r.after.judge(call, nil)
	if (was.needsSeen || now.needsSeen) && r.waitingSize < maxWaiting {
		r.waiting = append(r.waiting, call)
		r.waitingSize += len(line)
		return
	}
	r.compareVerdicts(call, was, now)
}

// replayWaiting goes by time, since what becomes of one call decides which labels the next one meets.
func (r *replayer) replayWaiting() {
	slices.SortFunc(r.waiting, func(a, b *recordedCall) int { return a.began().Compare(b.began()) })
	for _, call := range r.waiting {
		had := r.before.labelled.before(call, r.before.Config.LabelLife)
		has := r.after.labelled.before(call, r.after.Config.LabelLife)
		if recorded := call.recordedSeen(); recorded != nil && r.sameLabels {
			had, has = recorded, withDifference(recorded, had, has)
		}
		was, _ := r.before.judge(call, had)
		now, _ := r.after.judge(call, has)
		r.compareVerdicts(call, was, now)
	}
}

// noteLabels gives the caller the labels of a call, on each side that lets it run. One that is held counts as approved.
func (r *replayer) noteLabels(call *recordedCall, was, now verdict) {
	ran := telemetry.OutcomeRan(call.Outcome)
	if ran && was.action != config.Deny {
		r.before.labelled.note(call, was.labels)
	}
	if (ran || was.action == config.Deny) && now.action != config.Deny {
		r.after.labelled.note(call, now.labels)
	}
}

func (r *replayer) compareVerdicts(call *recordedCall, was, now verdict) {
	// The line shows what the open rules did then, and they would do the same if all of them are still there.
	isNew := func(rule openRule) bool { return !slices.ContainsFunc(was.open, rule.same) }
	isKept := func(rule openRule) bool { return slices.ContainsFunc(now.open, rule.same) }
	doubtful := slices.DeleteFunc(slices.Clone(now.open), func(rule openRule) bool { return !isNew(rule) })
	if len(was.open) > 0 && policy.Strength(call.Decision) > policy.Strength(was.action) {
		was.action = call.Decision
		if kept := count(was.open, isKept); kept < len(was.open) {
			doubtful = now.open
		} else if policy.Strength(call.Decision) > policy.Strength(now.action) {
			now.action = call.Decision
		}
	}
	r.noteLabels(call, was, now)
	// Any rule can deny, since one that cannot be evaluated does. So only a refusal is beyond doubt.
	if now.action != config.Deny {
		for _, rule := range doubtful {
			r.open[rule.OpenRule]++
		}
	}
	mayStayStricter := len(doubtful) > 0 && policy.Strength(now.action) < policy.Strength(was.action)
	if now.action != was.action && !mayStayStricter {
		r.countChange(call, was.action, now)
	}
}

func count[T any](items []T, counts func(T) bool) (n int) {
	for _, item := range items {
		if counts(item) {
			n++
		}
	}
	return n
}

func (r *replayer) countChange(call *recordedCall, was config.Action, now verdict) {
	switch now.action {
	case config.Deny:
		r.Refused++
	case policy.Allow:
		r.Allowed++
	default:
		r.Held++
	}
	r.changes[CallChange{
		Tenant: call.Tenant, Caller: cmp.Or(call.Email, call.Caller), Name: call.Server + policy.Separator + call.Original,
		Was: was, Now: now.action, Why: now.why,
	}]++
}
