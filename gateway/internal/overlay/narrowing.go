package overlay

import (
	"maps"
	"slices"
	"strings"

	"github.com/mcpgateway/mcp-gateway/internal/glob"
	"github.com/mcpgateway/mcp-gateway/internal/tree"
)

// An allow list is patched as a whole, and the file wins once it changes that list. But an edit of one
// pattern must not give back another that an operator has taken away. This file keeps those away.
// It does the same for the patterns that an operator has added to a label, and for what an operator has removed.

// isGrant reports whether a path is that of a group or a scope, which may be written as its allow list alone.
func isGrant(path []string) bool { return listsGrants(path[:len(path)-1]) }

func listsGrants(path []string) bool {
	return len(path) == 3 && path[0] == tenantsSection && (path[2] == "groups" || path[2] == "scopes")
}

// allowingNothing stands in for the removal of a tenant's last groups or scopes, which would let every token in.
func allowingNothing(grants *tree.Node) (emptied *tree.Node) {
	for _, grant := range grants.Children {
		emptied = emptied.With(grant.Key, listOf(nil))
		emptied.Key = grants.Key
	}
	return emptied
}

// staysRemoved reports whether p removes a server, tenant, agent, group or scope that the file has had ever since.
// n is the file's value at path.
func (p *Patch) staysRemoved(n *tree.Node, path []string) bool {
	isEntry := len(path) == 2 && slices.Contains([]string{serversSection, tenantsSection, agentsSection}, path[0])
	return p.Remove && !p.PutBack && p.Ended.IsZero() && n != nil && (isEntry || isGrant(path))
}

func isAllowList(path []string) bool {
	key := path[len(path)-1]
	return isGrant(path) || path[0] == tenantsSection && key == "allow" || path[0] == agentsSection && key == "tools"
}

// longForm returns a group or scope that is only a list as a mapping.
func longForm(n *tree.Node) *tree.Node {
	if n == nil || n.Kind != tree.List {
		return n
	}
	return (&tree.Node{Key: n.Key, Line: n.Line, KeyLine: n.KeyLine}).With("allow", n)
}

func patternsOf(n *tree.Node) (patterns []string) {
	if n != nil && n.Kind == tree.Mapping {
		n = n.Child("allow")
	}
	if n == nil {
		return nil
	}
	if n.Kind == tree.Scalar {
		return []string{n.Text}
	}
	for _, item := range n.Children {
		patterns = append(patterns, item.Text)
	}
	return patterns
}

func listOf(patterns []string) *tree.Node {
	list := &tree.Node{Kind: tree.List}
	for _, pattern := range patterns {
		list.Children = append(list.Children, tree.Text(pattern))
	}
	return list
}

// coveredBy returns a test of whether a pattern allows nothing that some patterns do not.
func coveredBy(patterns []string) func(string) bool {
	exact := map[string]bool{}
	var wide []string
	for _, pattern := range patterns {
		exact[pattern] = true
		if strings.Contains(pattern, "*") {
			wide = append(wide, pattern)
		}
	}
	return func(pattern string) bool {
		return exact[pattern] || slices.ContainsFunc(wide, func(w string) bool { return glob.Match(w, pattern) })
	}
}

// marks returns the patterns that the patch of a label gives it.
func (p *Patch) marks() []string {
	if p == nil {
		return nil
	}
	if p.Set != "" {
		return patternsOf(p.apply(nil, ""))
	}
	// A label with the name of a list that is patched by item, such as "deny".
	var all []string
	for _, id := range slices.Sorted(maps.Keys(p.Members)) {
		all = append(all, p.Members[id].marks()...)
	}
	return all
}

// stillMarked returns the marked patterns that the file's label lacks. A label that the file has lost stays lost.
func (p *Patch) stillMarked(n *tree.Node) []string {
	if n == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(p.Marked), coveredBy(patternsOf(n)))
}

// noteWithdrawn sets Withdrawn throughout a patch that has just been made for n.
func (p *Patch) noteWithdrawn(n *tree.Node, path []string) {
	if p == nil || n == nil {
		return
	}
	if p.Set != "" && isAllowList(path) {
		p.Withdrawn = slices.DeleteFunc(patternsOf(n), coveredBy(patternsOf(p.apply(n, ""))))
	}
	parts := partsOf(p.shaped(n, path))
	for id, member := range p.Members {
		member.noteWithdrawn(parts[id], p.pathTo(path, id))
	}
}

// stillWithdrawn returns the withdrawn patterns that the file's value has.
func (p *Patch) stillWithdrawn(n *tree.Node) []string {
	inFile := map[string]bool{}
	for _, pattern := range patternsOf(n) {
		inFile[pattern] = true
	}
	return slices.DeleteFunc(slices.Clone(p.Withdrawn), func(pattern string) bool { return !inFile[pattern] })
}

// narrowing returns what is left of a patch that the file's value n has overtaken, or nil. It takes the
// withdrawn patterns out of n, and keeps the narrower ones that were put in their place.
func (p *Patch) narrowing(n *tree.Node) *Patch {
	if marked := p.stillMarked(n); len(marked) > 0 {
		return &Patch{Set: string(listOf(append(patternsOf(n), marked...)).JSON(false)), Was: n.Digest()}
	}
	withdrawn := p.stillWithdrawn(n)
	if len(withdrawn) == 0 {
		return nil
	}
	isWithdrawn, wasAllowed := map[string]bool{}, coveredBy(withdrawn)
	for _, pattern := range withdrawn {
		isWithdrawn[pattern] = true
	}
	patterns := slices.DeleteFunc(patternsOf(n), func(pattern string) bool { return isWithdrawn[pattern] })
	isAllowed := coveredBy(patterns)
	for _, pattern := range patternsOf(p.apply(n, "")) {
		if wasAllowed(pattern) && !isAllowed(pattern) {
			patterns = append(patterns, pattern)
		}
	}
	narrowed := listOf(patterns)
	if n.Kind == tree.Mapping {
		narrowed = n.With("allow", narrowed)
	}
	return &Patch{Set: string(narrowed.JSON(false)), Was: n.Digest()}
}
