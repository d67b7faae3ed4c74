// Package clip cuts text to a length, and never through a character.
package clip

import "unicode/utf8"

// Ellipsis is the usual mark of a cut.
const Ellipsis = "…"

// Bytes returns at most limit bytes of text.
func Bytes(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	end := limit
	for end > max(limit-utf8.UTFMax, 0) && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end]
}

// Marked is Bytes, with a mark after a text that it has cut.
func Marked(text string, limit int, mark string) string {
	if len(text) <= limit {
		return text
	}
	return Bytes(text, limit) + mark
}

// Characters returns at most limit characters of text, of which the last is an Ellipsis if it has cut.
func Characters(text string, limit int) string {
	characters := []rune(text)
	if len(characters) <= limit {
		return text
	}
	return string(characters[:limit-1]) + Ellipsis
}
