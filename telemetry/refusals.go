package telemetry

import (
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/mcpgateway/mcp-gateway/internal/clip"
	"github.com/mcpgateway/mcp-gateway/internal/wait"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
)

// Anyone can be refused, as often as they like. So refusals without a valid credential get a line each only up to a
// rate. The rest are counted, and reported together in a summary line.

const (
	// A sender has refusalBurst lines, and gains one every refusalEvery.
	refusalBurst = 100
	refusalEvery = 10 * time.Second
	summaryEvery = time.Minute
	// maxSenders bounds the owners of refused credentials that are told apart. Any more count as nobody.
	maxSenders = 4096
	// A summary names maxTallied errors and as many addresses, each cut at maxTalliedText bytes.
	maxTallied, maxTalliedText = 32, 200
)

// sender is the owner of a genuine credential that is refused, such as an expired key. It is zero for everyone else.
// Each has its own rate, so that a flood of guesses cannot hide that a blocked person has tried to get in.
type sender struct{ tenant, caller, kind, issuer string }

// refusals decides which of them get a line of their own.
type refusals struct {
	write func(*Record)
	timer wait.Repeater
	// flushing is held until the summaries have been written, so that close waits for them.
	flushing sync.Mutex

	mu       sync.Mutex
	bySender map[sender]*allowance
}

type allowance struct {
	lines     *rate.Limiter
	summaries [numOutcomes]*summary
}

// summary counts the refusals of one sender and outcome that got no line.
type summary struct {
	since             time.Time
	count             int
	errors, addresses textCounts
}

type textCounts map[string]int

func (t textCounts) add(text string) {
	text = clip.Bytes(text, maxTalliedText)
	if len(t) >= maxTallied && t[text] == 0 {
		text = other
	}
	if text != "" {
		t[text]++
	}
}

func newRefusals(write func(*Record)) *refusals {
	f := &refusals{write: write, bySender: map[sender]*allowance{}}
	f.timer.Every = summaryEvery
	f.timer.Run = f.flush
	return f
}

// lacksCredential reports whether r was refused before anyone had shown a valid credential.
func (r *Record) lacksCredential() bool {
	return r.Outcome == Unauthenticated || r.Outcome.Refused() && r.Caller == "" && r.Action == ""
}

// absorbs reports whether r has been counted toward a summary, and so is to get no line.
func (f *refusals) absorbs(r *Record) bool {
	if !r.lacksCredential() || r.summary != nil {
		return false
	}
	f.timer.Start()
	f.mu.Lock()
	defer f.mu.Unlock()
	a := f.allowanceOf(sender{r.Tenant, r.Caller, r.CallerKind, r.Issuer})
	if a.lines.Allow() {
		return false
	}
	s := a.summaries[r.Outcome]
	if s == nil {
		s = &summary{since: time.Now(), errors: textCounts{}, addresses: textCounts{}}
		a.summaries[r.Outcome] = s
	}
	s.count++
	s.errors.add(r.Message)
	s.addresses.add(r.Address)
	return true
}

func (f *refusals) allowanceOf(from sender) *allowance {
	if f.bySender[from] == nil && len(f.bySender) >= maxSenders {
		from = sender{}
	}
	if f.bySender[from] == nil {
		f.bySender[from] = &allowance{lines: rate.NewLimiter(rate.Every(refusalEvery), refusalBurst)}
	}
	return f.bySender[from]
}

// flush writes the summaries, and reports whether any sender is still remembered.
func (f *refusals) flush() (again bool) {
	f.flushing.Lock()
	defer f.flushing.Unlock()
	var records []*Record
	f.mu.Lock()
	for from, a := range f.bySender {
		for outcome, s := range a.summaries {
			if s != nil {
				records = append(records, s.record(from, Outcome(outcome)))
			}
		}
		clear(a.summaries[:])
		if a.lines.Tokens() >= refusalBurst {
			delete(f.bySender, from)
		}
	}
	again = len(f.bySender) > 0
	f.mu.Unlock()
	for _, r := range records {
		f.write(r)
	}
	return again
}

// close writes the last summaries.
func (f *refusals) close() {
	f.timer.Stop()
	f.flush()
}

func (s *summary) record(from sender, outcome Outcome) *Record {
	return &Record{
		Action: "audit.summary", Outcome: outcome, summary: s,
		Tenant: from.tenant, Caller: from.caller, CallerKind: from.kind, Issuer: from.issuer,
		Message: fmt.Sprintf("%d more requests were refused", s.count),
	}
}

// summary adds the fields of s, which may be nil.
func (l *line) summary(s *summary) {
	if s == nil {
		return
	}
	l.int("refusals", s.count)
	l.string("since", s.since.UTC().Format(time.RFC3339Nano))
	l.value("errors", wire.Marshal(s.errors), maxArguments)
	l.value("addresses", wire.Marshal(s.addresses), maxArguments)
}
