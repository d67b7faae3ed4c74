package admin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mcpgateway/mcp-gateway/auth"
	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/snapshot"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
	"github.com/mcpgateway/mcp-gateway/policy"
	"github.com/mcpgateway/mcp-gateway/policy/label"
	"github.com/mcpgateway/mcp-gateway/upstream/guard"
)

// explanation says which rule decides.
type explanation struct {
	outlook
	Text string `json:"text"`
	// Missing reports that the name's server has been read, and does not have it.
	Missing bool `json:"missing,omitzero"`
	// Would is the strongest action of the rules that are not enforced, if one would act.
	Would string `json:"would,omitempty"`
	// Seen has the caller's labels, if a rule reads them.
	Seen []label.Seen `json:"seen,omitempty"`
}

type explainInput struct {
	callInput
	Server   string   `json:"server,omitempty" jsonschema:"On this server's own endpoint, with its own names"`
	CodeMode string   `json:"code_mode,omitempty" jsonschema:"With this code mode in the URL"`
	Seen     []string `json:"seen,omitzero" jsonschema:"Labels to suppose, in place of those that the caller has"`
}

// explain says what policy makes of a tool, prompt or resource. If no server
// lists the name by the time that it stops waiting, it judges the name as it is spelled.
func (a *Admin) explain(ctx context.Context, by operator, call explainInput) (explanation, error) {
	v, err := a.viewer(by, call.asCaller, config.CodeMode(call.CodeMode))
	if err != nil {
		return explanation{}, err
	}
	v.Server = call.Server
	wait := a.Snapshots.WaitDuringStartup
	if a.Command {
		wait = a.Snapshots.WaitFor
	}
	sees := func(f finding) bool { return f.ownTool || a.seesServer(by, f.server()) }
	x := a.newInspection(wait(ctx, nil, func(s *snapshot.Snapshot) bool {
		_, exists := a.newInspection(s, v).findAnyKind(call.Name, sees)
		return exists
	}), v)
	found, exists := x.findAnyKind(call.Name, sees)
	if !exists {
		found, err = x.findBySpelling(call.Name)
	}

	var answer explanation
	// The same answer whether or not the server exists, since it may be another tenant's.
	if !sees(found) || err != nil && !by.reach.All {
		answer.outlook, answer.Text = denied("no server that your tenants may use has this name")
		return answer, nil
	}
	if err != nil {
		return answer, err
	}
	answer.outlook, answer.Text = x.foresee(found)
	if x.passesLists(found) && !found.ownTool {
		if err := a.explainRules(ctx, &answer, call, v.Caller, x.policy, x.request(found)); err != nil {
			return answer, err
		}
		answer.Text += explainSchema(found, call.Arguments)
	}
	if !exists {
		answer.Missing = x.passesLists(found) && x.Listings()[found.server()].IsWhole()
		answer.Text += "\nNo server lists this name now, so it was judged by its spelling, " +
			"and as a tool that is not read-only."
	}
	return answer, nil
}

// explainSchema returns a line if validate_arguments would refuse the arguments before any rule reads them.
func explainSchema(found finding, arguments []byte) string {
	hasSchema := found.Item != nil && (found.kind == wire.Tools || found.kind == wire.Events)
	if len(arguments) == 0 || !hasSchema || !found.Section.Source.Config.ValidateArguments {
		return ""
	}
	if err := guard.Validate(found.Item, wire.Raw(arguments)); err != nil {
		return "\nBefore any rule, validate_arguments refuses these arguments: " + err.Error()
	}
	return ""
}

// explainRules adds the labels that the rules would read and, given arguments or labels, what the rules make of them.
func (a *Admin) explainRules(
	ctx context.Context, answer *explanation, call explainInput, caller *auth.Caller,
	p *policy.Policy, request policy.Request,
) (err error) {
	for _, name := range call.Seen {
		if a.config().Labels[name] == nil {
			return wire.Errorf(wire.CodeInvalidParams, "there is no label %.64q; the configuration has: %s",
				name, listOrNone(slices.Sorted(maps.Keys(a.config().Labels))))
		}
	}
	request.Seen = call.Seen
	if judged, tried := p.ReadsSeen(request); (judged || tried) && call.Seen == nil {
		answer.Seen, err = a.seenBy(ctx, call.asCaller, caller)
		if err != nil {
			return err
		}
		for _, seen := range answer.Seen {
			answer.Text += "\nseen: " + seen.String()
		}
		request.Seen = label.Names(answer.Seen)
	}
	request.Seen = slices.Compact(slices.Sorted(slices.Values(request.Seen)))
	if len(call.Arguments) == 0 && call.Seen == nil {
		return nil
	}
	if len(call.Arguments) > 0 {
		request.Arguments, err = wire.Parse(call.Arguments)
		if err != nil {
			return wire.Errorf(wire.CodeInvalidParams, "the arguments are not valid JSON: %v", err)
		}
	}
	decision := p.Judge(request)
	answer.Action, answer.Depends = string(decision.Action), false
	answer.Text += "\nWith these arguments: " + strings.TrimSpace(answer.Action+" "+decision.Detail)
	for _, trial := range p.Try(request, nil) {
		answer.Would = cmp.Or(answer.Would, string(trial.Action))
		answer.Text += fmt.Sprintf("\nNot enforced, would %s: %s", trial.Action, trial.Detail)
	}
	return nil
}

// seenBy returns the labels that the caller who is described has now.
func (a *Admin) seenBy(ctx context.Context, as asCaller, caller *auth.Caller) (seen []label.Seen, _ error) {
	name := cmp.Or(as.Key, as.Email)
	switch {
	case caller.Kind == auth.KindKey:
		name = label.NewCaller(as.Tenant, as.Key, auth.KeyCallerID(as.Tenant, as.Key, 0)).ID
	case caller.Kind == auth.KindLocal:
		name = snapshot.LabelCaller(caller).ID
	case name == "": // groups and scopes describe nobody in particular
		return nil, nil
	}
	holders, err := a.findHolders(ctx, []string{as.Tenant}, name)
	for _, holder := range holders {
		seen = append(seen, holder.Seen...)
	}
	return seen, err
}

// findAnyKind finds a name of any kind, as clients see it or as patterns spell it. It skips what sees refuses.
func (x *inspection) findAnyKind(name string, sees func(finding) bool) (finding, bool) {
	for kind := range wire.NumKinds {
		found, ok := x.find(kind, name)
		if ok && sees(found) && (found.ownTool || found.Item != nil || strings.Contains(name, ":")) {
			return found, true
		}
		for _, source := range x.Sources {
			server := source.Config.Name
			own, spelled := strings.CutPrefix(name, server+policy.Separator)
			if !spelled || (kind == wire.Resources || kind == wire.Skills) && !strings.Contains(own, ":") {
				continue
			}
			if found, ok := x.onServer(server).find(kind, own); ok && sees(found) && !found.ownTool {
				return found, true
			}
		}
	}
	return finding{}, false
}

// onServer returns the inspection of a server's own endpoint.
func (x *inspection) onServer(server string) *inspection {
	there, v := *x, *x.viewer
	v.Server = server
	there.viewer = &v
	return &there
}

// findBySpelling reads a name that no server lists as that of a tool.
func (x *inspection) findBySpelling(name string) (found finding, err error) {
	if server := x.viewer.Server; server != "" && !strings.HasPrefix(name, server+policy.Separator) {
		name = server + policy.Separator + name
	}
	found.kind = wire.Tools
	found.Target, err = x.TargetBySpelling(name)
	if why := x.policy.Explain(found.Target); !why.Allowed {
		found.hiddenBy = why.Reason
	}
	return found, err
}
