package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpgateway/mcp-gateway/auth"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/keyring"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/offboard"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/overlay"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
	"github.com/mcpgateway/mcp-gateway/policy/label"
	"github.com/mcpgateway/mcp-gateway/telemetry"
)

// maxListedPeople bounds one answer of people_list.
const maxListedPeople = 5000

type peopleQuery struct {
	Tenant string `json:"tenant,omitempty"`
	Query  string `json:"query,omitempty" jsonschema:"Text that a person's email, name or subject must have"`
}

type peopleList struct {
	People []*personReport `json:"people"`
	// More counts those who did not fit.
	More int `json:"more,omitzero"`
}

func (a *Admin) listPeople(ctx context.Context, by operator, q peopleQuery) (peopleList, error) {
	tenants, err := by.tenantsOf(q.Tenant)
	if err != nil {
		return peopleList{}, err
	}
	if err := a.Snapshots.Settings().CheckTenant(q.Tenant); err != nil {
		return peopleList{}, err
	}
	all, err := a.readRoster(ctx, by)
	if err != nil {
		return peopleList{}, err
	}
	holders, err := a.findHolders(ctx, tenants, "")
	if err != nil {
		return peopleList{}, err
	}
	holdersByID := map[string]label.Holder{}
	for _, holder := range holders {
		holdersByID[holder.ID] = holder
	}
	var list peopleList
	for _, p := range all.sorted() {
		names := strings.ToLower(p.Email + "\n" + p.FullName + "\n" + p.Subject)
		if !strings.Contains(names, strings.ToLower(q.Query)) || !p.keepTenants(tenants, a.Snapshots.Settings()) {
			continue
		}
		if len(list.People) == maxListedPeople {
			list.More++
		} else {
			p.addLabels(holdersByID)
			list.People = append(list.People, p)
		}
	}
	return list, nil
}

type personInput struct {
	author
	Person string `json:"person" jsonschema:"An email or a subject"`
	Issuer string `json:"issuer,omitempty" jsonschema:"Their issuer, if several have this person"`
}

type blockResult struct {
	Person auth.Profile `json:"person"`
	// Keys are those that were revoked.
	Keys []keyPlace `json:"keys"`
	// Suspended are the keys that are only refused, since no more than an unverified email ties them to the person.
	Suspended []keyPlace `json:"suspended"`
	offboard.Ended
	Warnings []string `json:"warnings,omitempty"`
}

func (a *Admin) blockPerson(ctx context.Context, by operator, input personInput) (blockResult, error) {
	input.Person = strings.TrimSpace(input.Person)
	all, readErr := a.readRoster(ctx, by)
	// With the store down an email cannot be looked up, and a subject needs no lookup.
	if readErr != nil && strings.Contains(input.Person, "@") && input.Issuer == "" {
		return blockResult{}, fmt.Errorf("nobody is blocked, since an email cannot be looked up without the store; "+
			"run this again when the store is back, or give their subject to refuse them on this replica now: %w", readErr)
	}
	p, warnings, err := a.whomToBlock(all, input)
	if err != nil {
		return blockResult{}, err
	}
	owners, shared := all.namesOf(p)
	for _, name := range shared {
		warnings = append(warnings, fmt.Sprintf(
			"someone else goes by %.200q too, so the keys that it owns are left; if both are one person, block both", name))
	}
	if p.Subject == "" {
		warnings = append(warnings, "they are known only as a key's owner, so a token that lacks this email still works, "+
			"and accounts that they connected with a token are left; if they have a subject, block that too")
	}

	// An unverified email may be a colleague's, whose keys must lose nothing. That holds too if the operator gave
	// that email, since they may have read it beside this person's calls.
	proven := slices.DeleteFunc(slices.Clone(owners), func(owner string) bool { return !p.surelyIs(owner) })
	keys := a.Overlay.Layers().Callers().Owned()
	result, err := a.Overlay.TakeAway(ctx, input.credit(by), keyring.BlockPerson(p.Profile, owners, proven))
	if result.Applied {
		a.auditPerson("person.blocked", input.credit(by), p)
	}
	if result.Applied && readErr != nil {
		return blockResult{}, fmt.Errorf("the subject %.200q is refused on this replica, but their sign-ins, accounts and "+
			"the keys of their email are left; run this again when the store is back: %w", input.Person, cmp.Or(err, readErr))
	}
	if err != nil {
		return blockResult{}, err
	}

	blocked := blockResult{Person: p.Profile, Warnings: append(warnings, result.Warnings...)}
	var revokedCallers []string
	for _, key := range keys {
		line := telemetry.Record{Approver: input.credit(by), Tenant: key.Tenant, Caller: key.Name, Owner: key.Owner}
		switch {
		case key.OwnedBy(proven):
			blocked.Keys = append(blocked.Keys, keyPlace{key.Tenant, key.Name})
			revokedCallers = append(revokedCallers, key.Caller().ID)
			line.Action = "key.revoked"
		case key.OwnedBy(owners):
			blocked.Suspended = append(blocked.Suspended, keyPlace{key.Tenant, key.Name})
			blocked.Warnings = append(blocked.Warnings, adviseOnSuspended(key, p.Subject))
			line.Action = "key.suspended"
		default:
			continue
		}
		line.Message = fmt.Sprintf("change %d: its owner was blocked", result.Change)
		a.Telemetry.Audit(line)
	}
	blocked.Ended, err = a.Offboard.EndPerson(ctx, p.Profile, p.Tenants, revokedCallers)
	if err != nil {
		return blocked, fmt.Errorf("%v is blocked, but %w", p.Profile, err)
	}
	return blocked, nil
}

func adviseOnSuspended(key keyring.Key, subject string) string {
	return fmt.Sprintf("key %q of tenant %q is refused but not revoked, "+
		"since nothing verifies that %.200q is the email of %.200q; "+
		`if the key is theirs, "gateway keys revoke" ends it for good, with its accounts and folders; `+
		`if not, "gateway people unblock --keys-only" with that subject lets it work again`,
		key.Name, key.Tenant, key.Owner, subject)
}

// whomToBlock takes a subject that has never been seen too, so that a person can be blocked before they come.
func (a *Admin) whomToBlock(all roster, input personInput) (_ *personReport, warnings []string, _ error) {
	p, err := all.find(input.Person, input.Issuer)
	issuers := a.config().Auth.IssuerNames()
	if input.Issuer == "" && len(issuers) == 1 && !strings.Contains(input.Person, "@") {
		input.Issuer = issuers[0]
	}
	if p != nil && p.Subject == "" && input.Issuer != "" {
		p.Profile = auth.Profile{Issuer: input.Issuer, Subject: input.Person} // so far only a key's owner
	}
	if p != nil || err != nil {
		return p, nil, err
	}
	if input.Person == "" || !slices.Contains(issuers, input.Issuer) {
		return nil, nil, wire.Errorf(wire.CodeNotFound,
			"nobody who has been seen has the email or subject %.200q, and no key has it as its owner; "+
				"to block someone before they come, give their subject and one of the issuers: %s",
			input.Person, listOrNone(issuers))
	}
	warning := fmt.Sprintf("nobody with the subject %.200q has been seen; check that it is spelled right", input.Person)
	return all.add(auth.Profile{Issuer: input.Issuer, Subject: input.Person}), []string{warning}, nil
}

type unblockInput struct {
	personInput
	KeysOnly bool `json:"keys_only,omitempty" jsonschema:"Free only the keys that their emails own"`
}

type unblockResult struct {
	Person auth.Profile `json:"person"`
	// Blocked reports that the person stays so.
	Blocked bool `json:"blocked,omitzero"`
	// Resumed are the keys that were suspended, and work again.
	Resumed []keyPlace `json:"resumed"`
}

func (a *Admin) unblockPerson(ctx context.Context, by operator, input unblockInput) (unblockResult, error) {
	all, err := a.readRoster(ctx, by)
	if err != nil {
		return unblockResult{}, err
	}
	p, err := all.blocked().find(strings.TrimSpace(input.Person), input.Issuer)
	if p == nil {
		return unblockResult{}, cmp.Or[error](err, wire.Errorf(wire.CodeNotFound, "%.200q is not blocked", input.Person))
	}
	// What a failure or a race has left from before the block must not come back to life.
	if _, err := a.Offboard.EndPerson(ctx, p.Profile, p.Tenants, nil); err != nil {
		return unblockResult{}, fmt.Errorf("%v is still blocked, since %w", p.Profile, err)
	}
	isBlocked := func(key keyring.Key) bool {
		return a.Snapshots.Settings().Auth.Blocked(key.Caller())
	}
	owned := a.Overlay.Layers().Callers().Owned()
	suspended := slices.DeleteFunc(owned, func(key keyring.Key) bool { return !isBlocked(key) })
	edit := overlay.OfKeys(keyring.UnblockPerson(p.Profile, input.KeysOnly))
	result, err := a.Overlay.Change(ctx, input.credit(by), false, edit)
	if result.Applied && !input.KeysOnly {
		a.auditPerson("person.unblocked", input.credit(by), p)
	}
	unblocked := unblockResult{Person: p.Profile, Blocked: input.KeysOnly}
	for _, key := range slices.DeleteFunc(suspended, isBlocked) {
		unblocked.Resumed = append(unblocked.Resumed, keyPlace{key.Tenant, key.Name})
		a.Telemetry.Audit(telemetry.Record{
			Action: "key.resumed", Approver: input.credit(by), Tenant: key.Tenant, Caller: key.Name, Owner: key.Owner,
			Message: fmt.Sprintf("change %d: its owner was unblocked", result.Change),
		})
	}
	return unblocked, err
}

func (a *Admin) auditPerson(action, by string, p *personReport) {
	a.Telemetry.Audit(telemetry.Record{
		Action: action, Approver: by, Caller: cmp.Or(p.Subject, p.Email),
		Issuer: p.Issuer, Email: p.Email, FullName: p.FullName,
	})
	if a.Telemetry.AuditErr() != nil {
		a.Logger.Warn("the audit log could not be written", "action", action, "person", p.String(), "by", by)
	}
}
