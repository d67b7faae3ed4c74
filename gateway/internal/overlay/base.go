package overlay

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/keyring"
	"github.com/mcpgateway/mcp-gateway/internal/tree"
)

var errNoSource = errors.New("this configuration was made by a program and not read from a file, so it cannot be shown or updated")

// base is the file's tree as patches apply to it: each key has its name written out, and revoked callers are gone.
type base struct {
	file    *config.Config
	root    *tree.Node
	read    time.Time
	updates []Update
	keys    *keyring.Callers
	// hashes are those of the file's callers, by their spelling, which may have variables.
	hashes map[string]keyring.Hash
	// gone has the paths of the file's callers that are revoked, by tenant.
	gone map[string][]string
}

func newBase(file *config.Config, updates []Update, keys *keyring.Callers) *base {
	b := &base{file: file, updates: updates, keys: keys, hashes: map[string]keyring.Hash{}, gone: map[string][]string{}}
	b.root, b.read = file.Source()
	b.root = cmp.Or(b.root, new(tree.Node))
	written := b.root.Child(tenantsSection)
	if written == nil {
		return b
	}
	decoded := map[string]config.Tenant{}
	for _, t := range file.Tenants {
		decoded[t.Name] = t
	}
	tenants := *written
	tenants.Children = nil
	for _, tenant := range written.Children {
		tenant, gone := b.withoutRevoked(b.learn(tenant, decoded[tenant.Key]))
		tenants.Children = append(tenants.Children, tenant)
		b.gone[tenant.Key] = gone
	}
	b.root = b.root.With(tenantsSection, &tenants)
	return b
}

// hasSource reports whether the configuration was read from a file.
func hasSource(file *config.Config) bool {
	root, _ := file.Source()
	return root != nil
}

// decode returns the configuration of the file with the updates applied, and its warnings.
func (b *base) decode() (*config.Config, []config.Problem, error) {
	if !hasSource(b.file) {
		return nil, nil, errNoSource
	}
	root := b.root
	for _, u := range b.updates {
		after := b.patched(u)
		u.Patch, _ = b.applicable(u)
		if err := checkUpdate(u, b.entry(u.Place), after); err != nil {
			return nil, nil, err
		}
		key := b.key(u.Section)
		if u.Name == "" {
			root = root.With(key, after)
		} else if section := root.Child(key); section != nil || after != nil {
			root = root.With(key, section.With(u.Name, after))
		}
	}
	return b.file.Decode(withDenied(root, b.updates))
}

// withDenied adds to the top-level deny list what the placeholders among some updates deny.
func withDenied(root *tree.Node, updates []Update) *tree.Node {
	for _, u := range updates {
		if len(u.denies) > 0 {
			root = root.With(denySection, listOf(append(patternsOf(root.Child(denySection)), u.denies...)))
		}
	}
	return root
}

// key returns a section's key as the file spells it.
func (b *base) key(section string) string {
	if section == serversSection && b.root.Child("servers") != nil {
		return "servers"
	}
	return section
}

// entry returns the file's value at a place, in the form that patches apply to.
func (b *base) entry(at Place) *tree.Node {
	n := b.root.Child(b.key(at.Section))
	if n == nil || at.Name == "" {
		return n
	}
	n = n.Child(at.Name)
	if n != nil && at.Section == serversSection && n.Kind == tree.Scalar {
		return (&tree.Node{Kind: tree.Mapping, Line: n.Line, KeyLine: n.KeyLine}).With("url", n)
	}
	return n
}

// updated returns the value at a place with the updates applied.
func (b *base) updated(at Place) *tree.Node { return b.patched(at.in(b.updates)) }

// patched returns the value that an update gives its place.
func (b *base) patched(u Update) *tree.Node {
	p, _ := b.applicable(u)
	n := p.apply(b.entry(u.Place), cmp.Or(u.Name, u.Section))
	if u.Section == tenantsSection && u.Name != "" {
		n, _ = b.withoutRevoked(n)
	}
	return n
}

// names returns the entries of a named section, with the updates applied.
func (b *base) names(section string) (names []string) {
	written := cmp.Or(b.entry(Place{Section: section}), new(tree.Node))
	for _, entry := range written.Children {
		names = append(names, entry.Key)
	}
	for _, u := range b.updates {
		if u.Section == section && u.Name != "" {
			names = append(names, u.Name)
		}
	}
	slices.Sort(names)
	isRemoved := func(name string) bool { return b.updated(Place{section, name}) == nil }
	return slices.DeleteFunc(slices.Compact(names), isRemoved)
}

// removesTenant reports whether u is the kind that no edit of the file overtakes, since it takes access away.
func (u Update) removesTenant() bool {
	return u.Section == tenantsSection && u.Patch != nil && u.Patch.Remove && !u.Patch.PutBack
}

// applicable returns the part of u's patch that applies, and says where the file and the update disagree.
func (b *base) applicable(u Update) (p *Patch, disagreements []string) {
	p, disagreements = b.standing(u)
	return p.withoutPutBack(), disagreements
}

// standing is applicable, with the parts that have been put back.
func (b *base) standing(u Update) (p *Patch, disagreements []string) {
	n := b.entry(u.Place)
	if u.removesTenant() && n != nil && n.Digest() != u.Patch.Was {
		disagreements = []string{staysRemovedAt("tenant")}
	}
	if u.closed || u.removesTenant() {
		return u.Patch, disagreements
	}
	var whatIsLeft onOvertaken
	whatIsLeft = func(part *Patch, n *tree.Node, path []string) *Patch {
		at := strings.Join(path, ".")
		if part.staysRemoved(n, path) {
			disagreements = append(disagreements, staysRemovedAt(at))
			return part
		}
		if rest := b.rest(part, n, path); rest != nil {
			rest = rest.replaceOvertaken(n, path, b.read, whatIsLeft)
			if part.PutBack && rest.withoutPutBack() != nil {
				disagreements = append(disagreements, staysPutBackAt(at))
			}
			return rest
		}
		if left := part.narrowing(n); left != nil {
			disagreements = append(disagreements, overtakenAt(at)+", but for the patterns by which the update restricts it")
			return left
		}
		part = part.withoutPutBack()
		if part != nil && !part.Met && !part.isMetBy(n, path) && !slices.Contains(b.gone[u.Name], at) {
			disagreements = append(disagreements, overtakenAt(at))
		}
		return nil
	}
	p = u.Patch.replaceOvertaken(n, u.path(), b.read, whatIsLeft)
	for _, path := range u.EndedKeys {
		disagreements = append(disagreements, overtakenAt(path))
	}
	slices.Sort(disagreements)
	return p, slices.Compact(disagreements)
}

func staysRemovedAt(path string) string {
	return fmt.Sprintf("the file's %s has changed, but stays removed; reset the update to serve it", path)
}

func overtakenAt(path string) string {
	return fmt.Sprintf("the file has changed or lost %s since it was updated, so the file applies there", path)
}

// endOvertaken returns u with the parts that this file has overtaken ended for good.
func (b *base) endOvertaken(u Update) Update {
	if !hasSource(b.file) || u.removesTenant() {
		return u
	}
	u.Committed = u.Committed || b.commits(u)
	var end onOvertaken
	end = func(part *Patch, n *tree.Node, path []string) *Patch {
		if part.staysRemoved(n, path) {
			return part
		}
		part = new(*part)
		part.Rest = b.rest(part, n, path).replaceOvertaken(n, path, b.read, end)
		// Once the file restricts as the update does, the file can also lift that.
		part.Withdrawn, part.Marked = part.stillWithdrawn(n), part.stillMarked(n)
		part.Met = part.Met || part.isMetBy(n, path)
		if part.Ended.IsZero() {
			part.Ended = b.read
		}
		return part
	}
	u.Patch = u.Patch.replaceOvertaken(b.entry(u.Place), u.path(), b.read, end)
	return u
}
