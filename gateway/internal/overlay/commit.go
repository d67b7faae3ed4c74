package overlay

import (
	"slices"
	"strconv"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/keyring"
	"github.com/mcpgateway/mcp-gateway/internal/tree"
)

// An operator commits an export to the file. The file then overtakes the updates, which is no conflict.
// This file tells such an edit from one that only happens to touch the same place, and keeps what admins have
// restricted since the export was made.

// isMetBy reports whether n, the file's value at path, is what p asks for.
func (p *Patch) isMetBy(n *tree.Node, path []string) bool {
	if p.Members == nil {
		return withVariablesOf(n, p.apply(n, ""), path).Digest() == n.Digest()
	}
	// Taking its last member out of a mapping leaves nothing, or an empty key.
	n = p.shaped(n, path)
	parts := partsOf(n)
	if parts == nil && n != nil && n.Kind != tree.Null {
		return false
	}
	for id, member := range p.Members {
		if !member.isMetBy(parts[id], p.pathTo(path, id)) {
			return false
		}
	}
	return true
}

// withVariablesOf returns value with the variables that the file has in place of its secrets.
func withVariablesOf(inFile, value *tree.Node, path []string) *tree.Node {
	if inFile == nil || value == nil || inFile.Kind != value.Kind {
		return value
	}
	merged := *value
	if hasVariable(inFile.Text) && maskText(value.Text, path) != value.Text {
		merged.Text = inFile.Text
	}
	merged.Children = nil
	for i, member := range value.Children {
		var other *tree.Node
		switch {
		case value.Kind == tree.Mapping:
			other = inFile.Child(member.Key)
		case i < len(inFile.Children) && label(value, member) == label(value, inFile.Children[i]):
			other = inFile.Children[i]
		}
		merged.Children = append(merged.Children, withVariablesOf(other, member, below(path, value, member)))
	}
	return &merged
}

// exportDigest is the same for the value at a path and for its export.
func exportDigest(n *tree.Node, path []string) string {
	if keys := partsOf(n)["keys"]; keys != nil && keys.Kind == tree.List && len(keys.Children) == 0 {
		n = n.With("keys", nil)
	}
	return withoutSecrets(n, path).Digest()
}

// withoutSecrets returns n with one text for each secret, and for each variable that may stand for one.
func withoutSecrets(n *tree.Node, path []string) *tree.Node {
	if n == nil {
		return nil
	}
	blank := *n
	if hasVariable(n.Text) || maskText(n.Text, path) != n.Text {
		blank.Text = Mask
	}
	blank.Children = nil
	for _, member := range n.Children {
		blank.Children = append(blank.Children, withoutSecrets(member, below(path, n, member)))
	}
	return &blank
}

// rest returns what p has changed since the export that the file's value n came from, or nil.
func (b *base) rest(p *Patch, n *tree.Node, path []string) *Patch {
	if !p.Ended.IsZero() || p.Members != nil || len(p.Exported) == 0 {
		return p.Rest
	}
	merged := slices.Index(p.Exported, exportDigest(n, path))
	if merged < 0 {
		return nil
	}
	rest := patchOf(path, n, withVariablesOf(n, p.apply(nil, path[len(path)-1]), path))
	if !isGrant(path) || b.hasGrants(path) { // a tenant's first groups only restrict it
		rest.yieldToFile(n, path)
	}
	// A later export may be merged next.
	later := p.Exported[merged+1:]
	if rest == nil && len(later) > 0 && masked(n, path).Digest() == n.Digest() {
		rest = putBack(n)
	}
	if rest != nil && rest.Members == nil {
		rest.Exported = later
	}
	return rest
}

// hasGrants reports whether the file has anything in the groups or scopes that path leads into.
func (b *base) hasGrants(path []string) bool {
	tenant := b.entry(tenantPlace(path[1]))
	return len(partsOf(partsOf(tenant)[path[2]])) > 0
}

// noValue is a digest that no value has.
const noValue = "none"

// yieldToFile has the file overtake each part of a new patch that does more than restrict its value n. That value
// may be no export, but an operator's own edit that takes access away.
func (p *Patch) yieldToFile(n *tree.Node, path []string) {
	switch {
	case p == nil:
	case listsGrants(path) && len(partsOf(n)) == 0: // a tenant's first groups only restrict it
	case listsGrants(path) && !p.LeavesOne:
		*p = Patch{Remove: true, Was: noValue}
	case p.Members == nil:
		if !p.onlyRestricts(n, path) {
			p.Was = noValue
		}
	default:
		parts := partsOf(p.shaped(n, path))
		for id, member := range p.Members {
			member.yieldToFile(parts[id], p.pathTo(path, id))
		}
	}
}

// onlyRestricts reports whether p, which has no members, allows nothing that the file's value n does not.
func (p *Patch) onlyRestricts(n *tree.Node, path []string) bool {
	value := p.apply(n, "")
	switch key := path[len(path)-1]; {
	case len(path) == 4 && path[0] == tenantsSection && listsCallers(path[2]):
		return p.Remove
	case value == nil:
		return p.staysRemoved(n, path)
	case path[0] == labelsSection:
		return n == nil
	case isAllowList(path):
		isList := n != nil && n.Kind != tree.Mapping && value.Kind != tree.Mapping
		return isList && len(slices.DeleteFunc(patternsOf(value), coveredBy(patternsOf(n)))) == 0
	case key == "rate_limit" || key == "daily_quota" || key == "max_concurrent":
		return n == nil || isLowerLimit(value.Text, n.Text)
	case key == "read_only" || key == "disabled":
		return value.Text == "true"
	default:
		return n == nil && mergesByItem(key) && !listsCallers(key) // a new item of a list such as deny
	}
}

// isLowerLimit compares two counts, or two rates. It is false if either is a variable.
func isLowerLimit(limit, than string) bool {
	perSecond := func(text string) float64 {
		if rate, err := config.ParseRate(text); err == nil {
			return float64(rate.Count) / rate.Period.Seconds()
		}
		count, _ := strconv.Atoi(text) // 0 fails below
		return float64(count)
	}
	return 0 < perSecond(limit) && perSecond(limit) <= perSecond(than)
}

// addsTenant reports whether u was made for a file that lacked its tenant.
func (u Update) addsTenant() bool {
	return u.Section == tenantsSection && u.Patch != nil && u.Patch.Set != "" && u.Patch.Was == ""
}

// commits reports whether this file is the first to have the tenant that u adds. Any other tenant of that name
// is a stranger, whose access the stored keys must not gain.
func (b *base) commits(u Update) bool {
	if !u.addsTenant() || !u.Patch.Ended.IsZero() {
		return false
	}
	n := b.entry(u.Place)
	known := append(slices.Clone(u.Patch.Exported), exportDigest(u.Patch.apply(nil, ""), u.path()))
	return n != nil && slices.Contains(known, exportDigest(n, u.path()))
}

// committedTenants returns the tenants that an update has added, and that this file or a later one has taken over.
func (l *Layers) committedTenants() map[string]bool {
	if !slices.ContainsFunc(l.set.Updates, Update.addsTenant) {
		return nil
	}
	b := l.base()
	committed := map[string]bool{}
	for _, u := range b.updates {
		if u.Committed || b.commits(u) {
			committed[u.Name] = true
		}
	}
	return committed
}

// commitKeys returns set with the stored keys of each committed tenant passed to the file's.
// It also returns the callers as they then are.
func (o *Overlay) commitKeys(b *base, set *updateSet) (*updateSet, *keyring.Callers) {
	var records []*keyring.Record
	for _, u := range set.Updates {
		if u.Committed && b.entry(u.Place) != nil {
			records = append(records, b.keys.Commit(u.Name)...)
		}
	}
	if len(records) == 0 {
		return set, b.keys
	}
	o.ring.Stamp(records)
	return set.withRecords(records), b.keys.With(records)
}
