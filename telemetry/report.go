package telemetry

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Stats are the counts of all replicas, ready to be served as JSON.
type Stats struct {
	Usage
	// ToolInvocations counts the calls that were let through, by the name that the client used.
	ToolInvocations map[string]int64 `json:"toolInvocations"`
	Tenants         map[string]Usage `json:"tenants"`
	Servers         map[string]Usage `json:"servers"`
	Agents          map[string]Usage `json:"agents"`
}

// Usage is the traffic of the whole gateway, a tenant or a server.
type Usage struct {
	// TotalRequests counts all methods. The rest is about tool calls.
	TotalRequests   int64 `json:"totalRequests"`
	SuccessfulCalls int64 `json:"successfulCalls"`
	// FailedCalls includes refusals. A pending call is neither successful nor failed.
	FailedCalls int64            `json:"failedCalls"`
	Outcomes    map[string]int64 `json:"outcomes"`
	// The times are of the calls that were let through.
	AvgResponseTimeMs float64 `json:"avgResponseTimeMs"`
	P50ResponseTimeMs float64 `json:"p50ResponseTimeMs"`
	P95ResponseTimeMs float64 `json:"p95ResponseTimeMs"`
	P99ResponseTimeMs float64 `json:"p99ResponseTimeMs"`
	// TotalResponseTimeMs gives the mean between two readings, which the rounded average cannot.
	TotalResponseTimeMs float64 `json:"totalResponseTimeMs"`
}

// Stats returns the counts so far: this replica's are exact, and the others' are about a second old.
// If tenants are given, it has only their totals, since the rest is not counted by tenant.
// Unknown names then count as denied, or the counts would show whether a name exists.
func (t *Telemetry) Stats(ctx context.Context, only ...string) (*Stats, error) {
	var all tally
	tenants, servers, agents := tallies{}, tallies{}, tallies{}
	tools := map[string]int64{}
	err := t.stats.read(ctx, func(key string, n int64) {
		scope, rest, _ := strings.Cut(key, ":")
		field, name, _ := strings.Cut(rest, ":")
		if len(only) > 0 && (scope != scopeTenant || !slices.Contains(only, name)) {
			return
		}
		if len(only) > 0 && field == Unknown.String() {
			field = Denied.String()
		}
		switch scope {
		case scopeTenant:
			all.add(field, n)
			tenants.add(name, field, n)
		case scopeServer:
			servers.add(name, field, n)
		case scopeAgent:
			agents.add(name, field, n)
		case scopeTool:
			tools[name] += n
		}
	})
	if err != nil {
		return nil, fmt.Errorf("reading stats: %w", err)
	}
	return &Stats{
		Usage:           all.usage(),
		ToolInvocations: tools,
		Tenants:         tenants.usage(),
		Servers:         servers.usage(),
		Agents:          agents.usage(),
	}, nil
}

// tally sums stored counters.
type tally struct {
	requests, micros int64
	outcomes         [numOutcomes]int64
	times            histogram
}

// add ignores a field that it does not know, which a newer replica may have written.
func (t *tally) add(field string, n int64) {
	outcome := slices.Index(outcomeNames[:], field)
	switch {
	case field == fieldRequests:
		t.requests += n
	case field == fieldMicros:
		t.micros += n
	case outcome >= 0:
		t.outcomes[outcome] += n
	default:
		bucket, err := strconv.ParseUint(field, 10, 16)
		if err != nil || bucket >= numBuckets {
			return
		}
		t.times[bucket] += n
	}
}

func (t *tally) usage() Usage {
	u := Usage{
		TotalRequests:       t.requests,
		SuccessfulCalls:     t.outcomes[OK],
		Outcomes:            map[string]int64{},
		TotalResponseTimeMs: float64(t.micros) / 1000,
		AvgResponseTimeMs:   float64(t.micros/max(t.times.count(), 1)) / 1000,
		P50ResponseTimeMs:   t.times.percentileMs(0.5),
		P95ResponseTimeMs:   t.times.percentileMs(0.95),
		P99ResponseTimeMs:   t.times.percentileMs(0.99),
	}
	for outcome := range numOutcomes {
		n := t.outcomes[outcome]
		if n > 0 {
			u.Outcomes[outcome.String()] = n
		}
		if outcome.Failed() {
			u.FailedCalls += n
		}
	}
	return u
}

type tallies map[string]*tally

func (m tallies) add(name, field string, n int64) {
	if name == "" {
		return
	}
	if m[name] == nil {
		m[name] = new(tally)
	}
	m[name].add(field, n)
}

func (m tallies) usage() map[string]Usage {
	usage := make(map[string]Usage, len(m))
	for name, t := range m {
		usage[name] = t.usage()
	}
	return usage
}
