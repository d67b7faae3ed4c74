package overlay

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/mcpgateway/mcp-gateway/internal/tree"
)

// Admins go on changing values while an export waits to be merged. So each part of a patch notes the values that
// exports have had, and passes them to its successor. If an admin puts such a value back as the file has it, a part
// is left that changes nothing and only knows the export.

// maxExported bounds the exported values that are noted at one path.
const maxExported = 100

// noteExport stores that the values at the places that are shown have been exported. It returns the layers
// that have just those values, since a later change must not get into the export without a note.
func (o *Overlay) noteExport(ctx context.Context, shows func(Place) bool) (*Layers, error) {
	note := func(set *updateSet) *updateSet {
		l := o.Layers()
		b := newBase(l.file, set.Updates, l.keys)
		noted := set.clone()
		noted.Updates = slices.Clone(set.Updates)
		for i, u := range set.Updates {
			if shows(u.Place) {
				noted.Updates[i] = b.exported(u)
			}
		}
		if set.Format == 1 || equal(noted.Updates, set.Updates) {
			return set
		}
		return noted
	}
	if l := o.Latest(ctx); note(l.set) == l.set {
		return l, nil
	}
	o.updating.Lock()
	defer o.updating.Unlock()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	err := o.agree(ctx, note)
	return o.Layers(), err
}

// exported returns u with its present values noted as exported.
func (b *base) exported(u Update) Update {
	u.Patch = u.Patch.exportedAs(b.patched(u), u.path())
	return u
}

// exportedAs returns a copy of p in which each part notes its value. value is all that p gives, if that is known.
func (p *Patch) exportedAs(value *tree.Node, path []string) *Patch {
	if p == nil || p.PutBack && p.Ended.IsZero() || p.List && listsCallers(path[len(path)-1]) {
		return p
	}
	p = new(*p)
	if !p.Ended.IsZero() {
		p.Rest = p.Rest.exportedAs(value, path)
		return p
	}
	if p.Members == nil {
		value = p.apply(nil, "")
	}
	// A group is noted as a whole too, since it may be a list, a mapping or gone in turn.
	if p.Members == nil || isGrant(path) && value != nil {
		digest := exportDigest(value, path)
		others := slices.DeleteFunc(slices.Clone(p.Exported), func(other string) bool { return other == digest })
		p.Exported = last(append(others, digest), maxExported)
	}
	parts := partsOf(p.shaped(value, path))
	p.Members = maps.Clone(p.Members)
	for id, member := range p.Members {
		p.Members[id] = member.exportedAs(parts[id], p.pathTo(path, id))
	}
	return p
}

// succeeding returns u with what the present update of its place knows.
func (b *base) succeeding(u Update) Update {
	old := u.in(b.updates)
	inForce, _ := b.standing(old)
	n, path := b.entry(u.Place), u.path()
	removes := u.Patch != nil && u.Patch.Remove
	if inForce != nil && inForce.Former != nil && !removes {
		inForce = inForce.Former
	}
	u.Patch = u.Patch.succeeding(inForce, n, path)
	if removes && inForce != nil && inForce.Members != nil {
		u.Patch.Former = (*Patch)(nil).succeeding(inForce, n, path)
	}
	if u.addsTenant() && old.addsTenant() && b.updated(u.Place) != nil {
		u.Committed = old.Committed
	}
	return u
}

// succeeding returns a copy of p that knows the exports that old does. n is the file's value at path.
func (p *Patch) succeeding(old *Patch, n *tree.Node, path []string) *Patch {
	switch {
	case old == nil || old.Members == nil && len(old.Exported) == 0:
		return p
	case p != nil:
		p = new(*p)
	case listsGrants(path) && len(partsOf(n)) == 0:
		// A tenant that loses its last group gains access, so these parts wait until it has one again.
		p = &Patch{Named: true, PutBack: true, Was: orNoEntries(n, "").Digest()}
	case old.Members != nil && !isGrant(path):
		p = &Patch{List: old.List, Named: old.Named, LeavesOne: listsGrants(path)}
	case masked(n, path).Digest() != n.Digest():
		return nil // it would have to hold a secret of the file
	default:
		p = putBack(n)
	}
	p.Exported = old.Exported
	if p.Set != "" || p.Remove {
		return p
	}
	if len(p.Exported) > 0 && p.Ended.IsZero() && n != nil {
		// An undo may bring back parts that the file has overtaken.
		leaveOut := func(*Patch, *tree.Node, []string) *Patch { return nil }
		whole := p.withoutPutBack().replaceOvertaken(n, path, time.Now(), leaveOut).apply(n, "")
		p.Whole, p.Was = string(whole.JSON(false)), n.Digest()
	}
	members, parts := map[string]*Patch{}, partsOf(old.shaped(n, path))
	maps.Copy(members, p.Members)
	for id, member := range old.Members {
		members[id] = members[id].succeeding(member, parts[id], p.pathTo(path, id))
	}
	return p.withMembers(members)
}

// asWhole returns a patch of a group's members as one of the whole group, if the file's value n is an export of that.
func (p *Patch) asWhole(n *tree.Node, path []string) *Patch {
	if p.Whole == "" || !p.Ended.IsZero() || n.Digest() == p.Was || !slices.Contains(p.Exported, exportDigest(n, path)) {
		return p
	}
	return &Patch{Set: p.Whole, Was: p.Was, Exported: p.Exported, Place: p.Place}
}

// putBack returns the part that stands for the file's own value n.
func putBack(n *tree.Node) *Patch {
	if n == nil {
		return &Patch{Remove: true, PutBack: true}
	}
	return &Patch{Set: string(n.JSON(false)), Was: n.Digest(), PutBack: true}
}

// withoutPutBack returns the parts of p that change something.
func (p *Patch) withoutPutBack() *Patch {
	switch {
	case p == nil || p.PutBack:
		return nil
	case p.Members == nil:
		return p
	}
	members := map[string]*Patch{}
	for id, member := range p.Members {
		members[id] = member.withoutPutBack()
	}
	return p.withMembers(members)
}

func staysPutBackAt(path string) string {
	return fmt.Sprintf("the file's %s is as it was exported, but an admin has taken that back since; "+
		"make the same change by an update to serve it", path)
}
