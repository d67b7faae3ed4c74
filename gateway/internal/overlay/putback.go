package overlay

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/mcpgateway/mcp-gateway/internal/tree"
)

// An admin may put an exported value back as the file has it. No difference from the file is left then, and yet
// merging that export must not give back what the admin took away. So such a value leaves a part in the patch
// that changes nothing, and knows the export.

// noteExport stores that the updates at the places that are shown have been exported.
func (o *Overlay) noteExport(ctx context.Context, shows func(Place) bool) error {
	isNew := func(u Update) bool { return !u.Exported && u.Patch != nil && shows(u.Place) }
	if !slices.ContainsFunc(o.Latest(ctx).set.Updates, isNew) {
		return nil
	}
	o.updating.Lock()
	defer o.updating.Unlock()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	return o.agree(ctx, func(set *updateSet) *updateSet {
		set = set.clone()
		set.Updates = slices.Clone(set.Updates)
		for i, u := range set.Updates {
			set.Updates[i].Exported = u.Exported || isNew(u)
		}
		return set
	})
}

// withPutBack returns p with a part for each value that old changes and p does not. n is the file's value at path.
func (p *Patch) withPutBack(old *Patch, n *tree.Node, path []string) *Patch {
	switch {
	case old == nil || listsCallers(path[len(path)-1]) && old.List: // callers are never exported
		return p
	case p == nil && n == nil && listsGrants(path): // a tenant that loses its last group gains access
		return nil
	case p == nil && old.Members == nil:
		return putBack(n, path)
	case p == nil:
		p = &Patch{List: old.List, Named: old.Named}
	case p.Members == nil:
		return p
	}
	members := map[string]*Patch{}
	maps.Copy(members, p.Members)
	old = old.inLongForm(path)
	parts := partsOf(old.shaped(n, path))
	for id, member := range old.Members {
		members[id] = members[id].withPutBack(member, parts[id], p.pathTo(path, id))
	}
	return p.withMembers(members)
}

// putBack returns the part that stands for the file's own value n, or nil if it would have to hold a secret.
func putBack(n *tree.Node, path []string) *Patch {
	switch {
	case n == nil:
		return &Patch{Remove: true, PutBack: true}
	case masked(n, path).Digest() != n.Digest():
		return nil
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
