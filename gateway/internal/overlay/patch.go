package overlay

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/internal/tree"
)

// Patch is a difference between two values. Exactly one of Set, Remove and Members is set.
type Patch struct {
	// Set is the new value, as JSON in which every scalar is a string.
	Set    string `json:"set,omitempty"`
	Remove bool   `json:"remove,omitzero"`
	// Was is the digest of the file's value that is set or removed.
	Was string `json:"was,omitempty"`
	// Withdrawn are the patterns of the file's allow list that Set takes away.
	Withdrawn []string `json:"withdrawn,omitempty"`
	// Marked are the patterns that Set adds to a label.
	Marked []string `json:"marked,omitempty"`
	// Members changes those of a mapping or, with List, the items of a list.
	Members map[string]*Patch `json:"members,omitempty"`
	List    bool              `json:"list,omitzero"`
	// Named marks the Members of a mapping whose names the user chooses, such as groups.
	Named bool `json:"named,omitzero"`
	// LeavesOne marks a change of a tenant's groups or scopes that was not meant to take away the last.
	LeavesOne bool `json:"leaves_one,omitzero"`
	// Place keeps new members in the order in which they were given.
	Place int `json:"place,omitzero"`
	// Ended is when a file was read that had overtaken it. It applies to no file read since,
	// so that an edit which goes back to the earlier text counts like any other.
	Ended time.Time `json:"ended,omitzero"`
	// Met reports that a file has said the same, so that no later edit disagrees with it.
	Met bool `json:"met,omitzero"`
	// Exported has the digests of the values that exports have had here, oldest first.
	Exported []string `json:"exported,omitempty"`
	// Whole is all that Members make of an exported group or scope, as JSON.
	Whole string `json:"whole,omitempty"`
	// Former is kept by the removal of an entry. It knows the exports of the entry's members, should that come back.
	Former *Patch `json:"former,omitempty"`
	// PutBack marks a part that gives the file's own value, and is there only for Exported.
	PutBack bool `json:"put_back,omitzero"`
	// Rest applies in its place once it has been ended by a file that had an exported value.
	Rest *Patch `json:"rest,omitempty"`
}

func listsCallers(key string) bool { return key == "keys" || key == "users" }

// mergesByItem reports whether a list is patched an item at a time: its items are callers, or each only restricts.
func mergesByItem(key string) bool {
	return listsCallers(key) || slices.Contains([]string{"deny", "rules", "limits", "redact"}, key)
}

// orNoItems takes a missing list for an empty one, so that a patch is of single items
// and leaves alone those that the file adds later.
func orNoItems(n *tree.Node, key string) *tree.Node {
	if n == nil || n.Kind == tree.Null {
		return &tree.Node{Kind: tree.List, Key: key}
	}
	return n
}

// orNoEntries does the same for a mapping of named entries.
func orNoEntries(n *tree.Node, key string) *tree.Node {
	if n == nil || n.Kind == tree.Null {
		return &tree.Node{Kind: tree.Mapping, Key: key}
	}
	return n
}

// label is what tells a member of a mapping, or an item of a list of keys or users, from the others.
func label(n, member *tree.Node) string {
	if n.Kind == tree.Mapping {
		return member.Key
	}
	if name := member.Child("name"); name != nil && listsCallers(n.Key) {
		return name.Text
	}
	return ""
}

// identity is a member's label or, in a list whose items have none, its content.
func identity(n, member *tree.Node) string {
	if n.Kind == tree.List && !listsCallers(n.Key) {
		return member.Digest()
	}
	return label(n, member)
}

// partsOf returns n's members by identity, or nil if they cannot be told apart.
func partsOf(n *tree.Node) map[string]*tree.Node {
	if n == nil || n.Kind != tree.Mapping && (n.Kind != tree.List || !mergesByItem(n.Key)) {
		return nil
	}
	parts := map[string]*tree.Node{}
	for _, member := range n.Children {
		id := identity(n, member)
		if id == "" || parts[id] != nil && label(n, member) != "" {
			return nil
		}
		parts[id] = member
	}
	return parts
}

// diff returns the patch from before to after, or nil if they are the same.
func diff(before, after *tree.Node) *Patch {
	if string(before.JSON(false)) == string(after.JSON(false)) && (before == nil) == (after == nil) {
		return nil
	}
	was, is := before, after
	for _, n := range []*tree.Node{before, after} {
		if n != nil && n.Kind == tree.List && mergesByItem(n.Key) {
			was, is = orNoItems(before, n.Key), orNoItems(after, n.Key)
		}
	}
	if is != nil && is.Kind == tree.Mapping && is.Child("allow") != nil {
		was = longForm(was)
	}
	old, now := partsOf(was), partsOf(is)
	if old == nil || now == nil || was.Kind != is.Kind {
		if after == nil {
			return &Patch{Remove: true, Was: before.Digest()}
		}
		return &Patch{Set: string(after.JSON(false)), Was: before.Digest()}
	}
	members := map[string]*Patch{}
	for id, member := range old {
		if now[id] == nil {
			members[id] = diff(member, nil)
		}
	}
	for place, member := range is.Children {
		id := identity(is, member)
		members[id] = diff(old[id], member)
		if members[id] != nil {
			members[id].Place = place
		}
	}
	return (&Patch{List: is.Kind == tree.List}).withMembers(members)
}

// patchOf returns the patch from the file's value at a path to another.
func patchOf(path []string, inFile, wanted *tree.Node) *Patch {
	p := diff(inFile, wanted).byEntry(inFile, wanted, path)
	p.noteWithdrawn(inFile, path)
	if p != nil && path[0] == labelsSection {
		p.Marked = slices.DeleteFunc(p.marks(), coveredBy(patternsOf(inFile)))
	}
	return p
}

// byEntry makes the difference between two values change named entries one at a time, also the first and the last.
func (p *Patch) byEntry(before, after *tree.Node, path []string) *Patch {
	if p == nil || p.List {
		return p
	}
	if config.Keys().At(path...).Member("*") != nil {
		if entries := diff(orNoEntries(before, ""), orNoEntries(after, "")); entries != nil && entries.Members != nil {
			entries.Named, entries.Place = !entries.List, p.Place
			entries.LeavesOne = listsGrants(path) && len(partsOf(after)) > 0
			p = entries
		}
	}
	old, now := partsOf(before), partsOf(after)
	for id, member := range p.Members {
		p.Members[id] = member.byEntry(old[id], now[id], p.pathTo(path, id))
	}
	return p
}

// withMembers returns a copy of p with those of the members that change something, or nil if none does.
func (p *Patch) withMembers(members map[string]*Patch) *Patch {
	maps.DeleteFunc(members, func(_ string, member *Patch) bool { return member == nil })
	if len(members) == 0 {
		return nil
	}
	p = new(*p)
	p.Members = members
	return p
}

// shaped returns the file's value at path in the form that p's members apply to.
func (p *Patch) shaped(n *tree.Node, path []string) *tree.Node {
	switch {
	case p.List:
		return orNoItems(n, path[len(path)-1])
	case p.Named:
		return orNoEntries(n, path[len(path)-1])
	case p.Members != nil && isGrant(path):
		return longForm(n)
	}
	return n
}

// onOvertaken returns what takes the place of a part of a patch. n is the file's value at path.
type onOvertaken func(part *Patch, n *tree.Node, path []string) *Patch

// replaceOvertaken replaces each part of p that the file has overtaken, by changing or losing the value
// that the part was made for. n is the value at path in a file that was read at the given time.
func (p *Patch) replaceOvertaken(n *tree.Node, path []string, read time.Time, overtaken onOvertaken) *Patch {
	if p == nil {
		return nil
	}
	p = p.asWhole(n, path)
	n = p.shaped(n, path)
	parts := partsOf(n)
	ended := !p.Ended.IsZero() && !read.Before(p.Ended)
	valueChanged := (p.Members == nil || p.PutBack) && n.Digest() != p.Was
	shapeChanged := p.Members != nil && (parts == nil || p.List != (n.Kind == tree.List))
	if ended || valueChanged || shapeChanged {
		return overtaken(p, n, path)
	}
	if p.Members == nil {
		return p
	}
	members := map[string]*Patch{}
	for id, member := range p.Members {
		members[id] = member.replaceOvertaken(parts[id], p.pathTo(path, id), read, overtaken)
	}
	return p.withMembers(members)
}

// pathTo stops at a list whose items have no names.
func (p *Patch) pathTo(path []string, id string) []string {
	if p.List && !listsCallers(path[len(path)-1]) {
		return path
	}
	return append(slices.Clip(path), id)
}

// apply returns a changed copy of n, which is called key. p has no part that the file has overtaken.
func (p *Patch) apply(n *tree.Node, key string) *tree.Node {
	switch {
	case p == nil:
		return n
	case p.Remove:
		return nil
	case p.Set != "":
		n, _ = tree.ParseJSON([]byte(p.Set))
		n = n.WithoutLines()
		n.Key = key
		return n
	case p.List:
		n = orNoItems(n, key)
	case p.Named:
		n = orNoEntries(n, key)
	default:
		n = longForm(n)
	}
	patched := *n
	patched.Children = nil
	add := func(id string, member *tree.Node) {
		memberKey := id
		if p.List {
			memberKey = ""
		}
		member = p.Members[id].apply(member, memberKey)
		if member != nil {
			patched.Children = append(patched.Children, member)
		}
	}
	for _, member := range n.Children {
		add(identity(n, member), member)
	}
	parts := partsOf(n)
	byPlace := func(a, b string) int { return cmp.Compare(p.Members[a].Place, p.Members[b].Place) }
	for _, id := range slices.SortedFunc(maps.Keys(p.Members), byPlace) {
		if parts[id] == nil {
			add(id, nil)
		}
	}
	if p.LeavesOne && len(patched.Children) == 0 {
		return allowingNothing(n)
	}
	if (p.List || p.Named) && len(patched.Children) == 0 {
		return nil
	}
	return &patched
}

// paths returns the paths of what p sets or removes.
func (p *Patch) paths(at []string) (all []string) {
	if p == nil {
		return nil
	}
	if p.Members == nil {
		return []string{strings.Join(at, ".")}
	}
	for _, id := range slices.Sorted(maps.Keys(p.Members)) {
		all = append(all, p.Members[id].paths(p.pathTo(at, id))...)
	}
	return slices.Compact(all)
}
