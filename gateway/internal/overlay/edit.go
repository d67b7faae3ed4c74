package overlay

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/mcpgateway/mcp-gateway/gateway/internal/keyring"
)

// An Edit proposes a change of the present layers. It is called again if another replica stores a change first.
type Edit func(now *Layers) (proposal, error)

// proposal is a change that has not been checked or stored yet.
type proposal struct {
	// update takes the place of the present one of its section or entry. With keysOnly, it only names the tenant.
	update   Update
	keys     keyring.Change
	keysOnly bool
	// delegated marks one that must stay below its tenant's ceiling.
	delegated bool
	// resets marks one that forgets all that the place's updates have done.
	resets bool
	// undoes is the version of the change that this takes back.
	undoes int
}

// Set gives a section or an entry a JSON value, or with null removes it.
func Set(at Place, value []byte) Edit {
	return func(now *Layers) (proposal, error) { return now.base().propose(at, value) }
}

// Reset takes a section or an entry back to what the file says. Revocations stay.
func Reset(at Place) Edit {
	return func(now *Layers) (proposal, error) {
		at, err := now.base().target(at)
		p := proposal{update: Update{Place: at}, resets: true}
		if at.Section == tenantsSection {
			p.keys.Records = now.keys.RemoveAll(at.Name, nil)
		}
		return p, err
	}
}

// Undo takes back the change with a number or, with 0, the latest.
func Undo(change int) Edit {
	return func(now *Layers) (proposal, error) {
		c, err := now.set.undoable(change)
		if err != nil {
			return proposal{}, err
		}
		p := proposal{update: c.Before, keysOnly: c.KeysOnly, undoes: c.Version}
		if c.KeyTime != 0 {
			p.keys.Records = now.keys.Undo(c.KeyTime)
		}
		if c.Before.in(now.set.Updates).Committed {
			for i, record := range p.keys.Records {
				p.keys.Records[i] = record.Committed()
			}
		}
		return p, nil
	}
}

// VersionNew is the version of whatever is not set, for an edit that must add and never replace.
const VersionNew = "new"

// IfVersion makes an edit only if the value at a place still has a version. An empty version is any.
func IfVersion(at Place, version string, edit Edit) Edit {
	if version == "" {
		return edit
	}
	return func(now *Layers) (proposal, error) {
		current, err := now.Show(at)
		if err != nil {
			return proposal{}, err
		}
		if version == VersionNew && now.base().updated(current.Place) != nil {
			return proposal{}, fmt.Errorf("%v exists already; choose another name", current.Place)
		}
		if version != VersionNew && version != current.Version {
			return proposal{}, fmt.Errorf("%v has been changed since version %.40s; read it again", current.Place, version)
		}
		return edit(now)
	}
}

// Result is what came of an edit.
type Result struct {
	Value
	// Applied reports that the change is stored. It is false for a dry run, and for an edit that changes nothing.
	Applied bool `json:"applied"`
	// Change is its number, for Undo.
	Change int `json:"change,omitzero"`
	// Changed are the paths that it sets or removes.
	Changed []string `json:"changed,omitempty"`
	// Warnings are those that the configuration did not have before.
	Warnings []string `json:"warnings,omitempty"`
	// Before are the layers that the edit met, and After those that it gives. They are the same if it changes nothing.
	Before, After *Layers `json:"-"`
}

// Change checks an edit and, unless it is a dry run, stores it and makes it live on every replica.
// It can return an error with an applied Result: the change is then stored, but not yet in force here.
func (o *Overlay) Change(ctx context.Context, by string, dryRun bool, edit Edit) (Result, error) {
	o.updating.Lock()
	defer o.updating.Unlock()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	for {
		if err := o.reconcile(ctx); err != nil {
			return Result{}, err
		}
		now, known := o.Layers(), o.known.Load()
		next, result, err := o.try(now, known, by, edit)
		if err != nil {
			return Result{}, refusal(err)
		}
		if dryRun || next == known {
			current, _ := now.Show(result.Place)
			result.Version = current.Version
			return result, nil
		}
		saved, err := o.save(ctx, known, next)
		if err != nil {
			return Result{}, err
		}
		if saved == nil {
			continue // another replica came first
		}
		result.Applied = true
		result.Change = saved.Version
		if err := o.adopt(saved); err != nil {
			return result, fmt.Errorf("change %d is stored, but this replica has not applied it yet: %w", result.Change, err)
		}
		return result, nil
	}
}

// try returns the set that an edit leads to, which is known itself if the edit changes nothing.
func (o *Overlay) try(now *Layers, known *updateSet, by string, edit Edit) (*updateSet, Result, error) {
	p, err := edit(now)
	if err != nil {
		return nil, Result{}, err
	}
	if !p.keysOnly && !p.resets {
		p.update = now.base().succeeding(p.update)
	}
	u, records := p.update, p.keys.Records
	if !p.keysOnly && u.Section == tenantsSection && now.base().patched(u) == nil {
		records = now.keys.RemoveAll(u.Name, records) // or they would come back with another tenant of the same name
	}
	if p.undoes == 0 && len(records) == 0 && equal(u, u.in(known.Updates)) {
		value, _ := now.Show(u.Place)
		return known, Result{Value: value, Before: now, After: now}, nil
	}
	if err := o.ring.CheckRoom(records); err != nil {
		return nil, Result{}, err
	}
	o.ring.Stamp(records)
	p.keys.Records = records
	next := new(*now)
	next.set, next.keys = o.signed(known.with(p, by)), now.keys.With(records)
	result := Result{
		Value: Value{Place: u.Place}, Changed: keyPaths(u.Name, records), Warnings: p.keys.Warnings, Before: now, After: next,
	}

	// A change of keys alone leaves the configuration as it is, so its cost does not grow with anything.
	if !p.keysOnly {
		if err := o.checkProposal(now, next, p); err != nil {
			return nil, Result{}, err
		}
		result.Changed = changedPaths(now, next, u.Place, result.Changed)
		result.Warnings = slices.Concat(result.Warnings, newWarnings(now.warnings(), next.warnings()), liftedBounds(now, next, u.Place))
	}
	if p.keysOnly && p.undoes != 0 {
		// A key of the file may come back, and a dry run must show that.
		if _, err := o.compose(next, nil); err != nil {
			return nil, Result{}, err
		}
	}
	if !p.keysOnly || p.undoes != 0 {
		result.Value, _ = next.Show(u.Place)
	}
	next.set.notePaths(result.Changed)
	return next.set, result, nil
}

// checkProposal refuses the next layers unless the update fits as it is, beside the entries that are already closed.
func (o *Overlay) checkProposal(now, next *Layers, p proposal) error {
	if err := next.set.fit(); err != nil {
		return err
	}
	at := p.update.Place
	proposed := slices.Clone(next.set.Updates)
	anyClosed := false
	for i, other := range proposed {
		if other.Place != at && now.IsClosed(other.Place) {
			proposed[i], anyClosed = other.placeholder(), true
		}
	}
	fitted, err := next.fileWith(proposed, o.options.Check)
	if err != nil {
		return fmt.Errorf("%v: %w", at, err)
	}
	if anyClosed {
		fitted = nil // the change may have made room for one of them
	}
	if _, err := o.compose(next, fitted); err != nil || !p.delegated {
		return err
	}
	return checkCeiling(now, next, at.Name)
}

// changedPaths returns the paths that a change sets or removes at a place, given those of its stored keys.
func changedPaths(now, next *Layers, at Place, ofKeys []string) []string {
	before, after := now.base().updated(at), next.base().updated(at)
	paths := diff(before, after).paths(at.path())
	if before != nil && after != nil {
		paths = append(paths, ofKeys...)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// liftedBounds warns of a tenant that loses its last group or scope. That looks like taking access away, and gives it.
func liftedBounds(now, next *Layers, at Place) (warnings []string) {
	before, had := findTenant(now.config, at.Name)
	after, has := findTenant(next.config, at.Name)
	if at.Section != tenantsSection || !had || !has {
		return nil
	}
	const lifted = "tenant %q is left with no %s, so a token no longer needs one, and may use all that the tenant otherwise allows"
	if len(before.Groups) > 0 && len(after.Groups) == 0 {
		warnings = append(warnings, fmt.Sprintf(lifted, at.Name, "group"))
	}
	if len(before.Scopes) > 0 && len(after.Scopes) == 0 {
		warnings = append(warnings, fmt.Sprintf(lifted, at.Name, "scope"))
	}
	return warnings
}

// itemNumber is the part of a warning that changes when another item comes or goes.
var itemNumber = regexp.MustCompile(`\bitem \d+`)

// newWarnings returns the warnings of after that before does not have.
func newWarnings(before, after []string) []string {
	dropKnown := func(same func(a, b string) bool) {
		after = slices.DeleteFunc(after, func(warning string) bool {
			i := slices.IndexFunc(before, func(known string) bool { return same(known, warning) })
			if i >= 0 {
				before = slices.Delete(before, i, i+1)
			}
			return i >= 0
		})
	}
	// Exact matches go first, so that of two like warnings the new one is left.
	dropKnown(func(a, b string) bool { return a == b })
	dropKnown(func(a, b string) bool {
		return itemNumber.ReplaceAllString(a, "") == itemNumber.ReplaceAllString(b, "")
	})
	return after
}
