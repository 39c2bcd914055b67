package oracle

import "github.com/twmb/franz-go/pkg/kmsg"

// story is a conversation that both sides must answer alike.
type story struct {
	title string
	span  span
	tell  func(*scene)
}

// span says at which versions a story is told.
type span struct {
	// apis go through their versions together. Other APIs stay at the newest.
	apis []kmsg.Key
	// bounds limit the first API.
	bounds     versionRange
	newestOnly bool
	// generic is set for a story that is made for any API, and so does not count as covering one.
	generic bool
}

func on(apis ...kmsg.Key) span { return span{apis: apis, bounds: anyVersion} }

func (p span) from(version int16) span { p.bounds.min = version; return p }
func (p span) upTo(version int16) span { p.bounds.max = version; return p }

// newest suits a long story that no version changes.
func (p span) newest() span { p.newestOnly = true; return p }

func (p span) forAnyAPI() span { p.generic = true; return p }
