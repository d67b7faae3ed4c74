package policy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/internal/turns"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
)

// Request is one use of a tool, prompt or resource: a call, a fetch, a read, a completion or a subscription.
type Request struct {
	Subject Subject
	// Method is the request's, such as "tools/call".
	Method string
	Target Target
	// Templates are those that expand to the target's URI. A rule or limit that names one covers the URI.
	Templates []Target
	// Arguments is nil if there are none. Judge may open it, and does not change it.
	Arguments *wire.Value
	// Definition is the JSON that the server listed, if any, for its annotations.
	Definition []byte
	// Seen has, sorted, the labels of what the caller has received. ReadsSeen says when it is needed.
	Seen []string
	// Replay is nil for a call that is being made now.
	Replay *Replay
	// Job, unless it is nil, is how the rules take turns once they have much to do.
	Job *turns.Job
}

// Allow is the action of a Decision when no rule applies.
const Allow config.Action = "allow"

// Decision is the outcome of the rules for one call.
type Decision struct {
	// Action is Allow, config.Deny, config.Approve or config.Confirm.
	Action config.Action
	// Rule decided. It is nil for Allow, and must not be changed.
	Rule *config.Rule
	// Reason is fit to tell the agent.
	Reason string
	// Detail is for the audit log. It names the rule, and why it could not be evaluated.
	Detail string
	// Approvers has the approvers of each rule that asks for approval. Whoever approves must satisfy them all,
	// so that adding a rule never lets more people approve.
	Approvers [][]string
}

type rule struct {
	config.Rule
	// when is nil for a rule that always applies.
	when *condition
}

// precedence lists the actions from the weakest.
var precedence = []config.Action{Allow, config.Confirm, config.Approve, config.Deny}

// Strength orders actions: of two that apply, the stronger one decides.
func Strength(a config.Action) int { return slices.Index(precedence, a) }

var reasons = map[config.Action]string{
	config.Deny:    "a policy rule does not allow this call",
	config.Approve: "a policy rule requires approval for this call",
	config.Confirm: "a policy rule requires the user to confirm this call",
}

// ruleCompiler compiles all the rules of one configuration, and collects their faults.
type ruleCompiler struct {
	conditions compiler
	labels     []string
	faults     []error
}

// compile returns controls that have these rules, and no limits yet. owner names their tenant or group.
func (rc *ruleCompiler) compile(rules []config.Rule, owner string) *controls {
	var enforced, trials []*rule
	var hiding []pattern
	for i, c := range rules {
		r := &rule{Rule: c}
		if err := rc.compileRule(r); err != nil {
			where := cmp.Or(c.Where, fmt.Sprintf("%s, rules[%d]", owner, i))
			rc.faults = append(rc.faults, fmt.Errorf("%s: %w", where, err))
		}
		if !c.Enforced() {
			trials = append(trials, r)
			continue
		}
		enforced = append(enforced, r)
		if c.Action == config.Deny && c.When == "" {
			hiding = append(hiding, denyPatterns(c.Match, pattern{source: describeRule(&c), rule: &r.Rule})...)
		}
	}
	return &controls{
		enforced: newRuleSet(enforced), trials: newRuleSet(trials), hidden: newList(hiding),
		hasConditions: slices.ContainsFunc(rules, func(r config.Rule) bool { return r.When != "" }),
	}
}

func (rc *ruleCompiler) compileRule(r *rule) (err error) {
	switch {
	case reasons[r.Action] == "":
		return fmt.Errorf("unknown action %q; use deny, approve or confirm", r.Action)
	case len(r.Match) == 0:
		return errors.New(`the rule has no "match"; use "*" for every name`)
	case r.When == "":
		return nil
	}
	r.when, err = rc.conditions.compile(r.When)
	if err != nil {
		return err
	}
	return r.when.seen.check(rc.labels)
}

// ruleSet is some rules, and an index of their patterns. The zero value has none.
type ruleSet struct {
	rules        []*rule
	matches      *list
	anyReadsSeen bool
}

func newRuleSet(rules []*rule) ruleSet {
	if len(rules) == 0 {
		return ruleSet{}
	}
	var patterns []pattern
	for i, r := range rules {
		patterns = append(patterns, denyPatterns(r.Match, pattern{position: i})...)
	}
	return ruleSet{rules, newList(patterns), slices.ContainsFunc(rules, (*rule).readsSeen)}
}

// matching appends the rules whose patterns match a call.
func (s *ruleSet) matching(rules []*rule, c *Request) []*rule {
	if len(s.rules) == 0 {
		return rules
	}
	for _, i := range s.matches.matchingPositions(make([]int, 0, 16), c) {
		rules = append(rules, s.rules[i])
	}
	return rules
}

func describeRule(r *config.Rule) string {
	text := "the rule"
	if r.Name != "" {
		text += fmt.Sprintf(" %q", r.Name)
	}
	if r.Where != "" {
		text += " at " + r.Where
	}
	return text
}

// Judge applies the enforced rules to a call whose target the lists allow. Deny beats
// approve, which beats confirm, and a rule that cannot be evaluated denies.
func (p *Policy) Judge(c Request) Decision {
	defer c.Job.Pause()
	decision := Decision{Action: Allow}
	var in *input
	for _, r := range p.matchingRules(make([]*rule, 0, 16), &c) {
		if in == nil && r.when != nil {
			in = newInput(&c)
		}
		holds, err := r.holds(in)
		if err != nil && !c.Replay.leavesOpen(&r.Rule, err) {
			return r.failed(err)
		}
		if !holds {
			continue
		}
		if Strength(r.Action) > Strength(decision.Action) {
			reason := cmp.Or(r.Message, reasons[r.Action])
			decision = Decision{Action: r.Action, Rule: &r.Rule, Reason: reason, Detail: describeRule(&r.Rule)}
		}
		if r.Action == config.Deny {
			break
		}
		if r.Action == config.Approve {
			decision.Approvers = append(decision.Approvers, r.Approvers)
		}
	}
	return decision
}

func (r *rule) holds(in *input) (bool, error) {
	if r.when == nil {
		return true, nil
	}
	return r.when.eval(in)
}

// HasConditions reports whether any of the policy's rules, enforced or not, has a condition. Only those use a Job.
func (p *Policy) HasConditions() bool {
	return slices.ContainsFunc(p.controls, func(c *controls) bool { return c.hasConditions })
}

// matchingRules appends the enforced rules whose patterns match a call.
func (p *Policy) matchingRules(rules []*rule, c *Request) []*rule {
	for _, set := range p.controls {
		rules = set.enforced.matching(rules, c)
	}
	return rules
}

// failed tells the agent only the kind of fault, since CEL's own words may quote the rule.
func (r *rule) failed(err error) Decision {
	why := "an argument that it needs may be missing or of the wrong type"
	if f, ok := errors.AsType[*readError](err); ok {
		why = f.reason
	}
	return Decision{
		Action: config.Deny,
		Rule:   &r.Rule,
		Reason: "a policy rule could not check this call: " + why,
		Detail: fmt.Sprintf("%s could not be evaluated: %.300s", describeRule(&r.Rule), err),
	}
}
