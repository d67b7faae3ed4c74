package policy

import (
	"cmp"
	"errors"
	"slices"

	"github.com/mcpgateway/mcp-gateway/config"
)

// Trial is what a rule with "enforce: false" would have done to a call.
type Trial struct {
	Action config.Action
	// Rule is the rule's name or, if it has none, its place.
	Rule string
	// Detail names the rule, and says why it could not be evaluated, as that of a Decision does.
	Detail string
}

// ErrSeenUnknown is given to Try when the caller's labels could not be read.
var ErrSeenUnknown = errors.New("the caller's labels could not be read")

// Try returns what the rules that are not enforced would have done to a call, the strongest action first.
// seenErr is nil, or why the call's Seen is not known.
func (p *Policy) Try(c Request, seenErr error) (trials []Trial) {
	defer c.Job.Pause()
	var in *input
	for _, r := range p.matchingTrials(&c) {
		if in == nil {
			in = newInput(&c)
		}
		holds, err := r.holds(in)
		if r.readsSeen() && seenErr != nil {
			err = seenErr
		}
		trial := Trial{Action: r.Action, Rule: cmp.Or(r.Name, r.Where), Detail: describeRule(&r.Rule)}
		if err != nil {
			failure := r.failed(err)
			trial.Action, trial.Detail = failure.Action, failure.Detail
		}
		if holds || err != nil {
			trials = append(trials, trial)
		}
	}
	slices.SortStableFunc(trials, func(a, b Trial) int { return Strength(b.Action) - Strength(a.Action) })
	return trials
}

func (p *Policy) matchingTrials(c *Request) (rules []*rule) {
	for _, set := range p.controls {
		rules = set.trials.matching(rules, c)
	}
	return rules
}
