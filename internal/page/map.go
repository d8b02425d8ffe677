package page

import (
	"fmt"
	"html"
	"slices"
	"strings"

	"github.com/dungeonq/dungeonq/internal/world"
)

const (
	mapWidth  = 400
	rowHeight = 84
)

type spot struct {
	x, y  int
	label string
}

// place lays regions out as rows that run back and forth, so that the way
// through them is one unbroken line. An annex hangs below its host.
func place(m *world.Map) (spots map[string]spot, rows int) {
	spots = map[string]spot{}
	for i, room := range m.Pack().Rooms {
		p, ok := m.Place(room.ID)
		if !ok {
			p = world.Place{Region: i/3 + 1, Stage: i % 3}
		}
		rows = max(rows, p.Region)
		if p.Stage == world.Annex {
			host := spots[room.Choices[len(room.Choices)-1].To]
			spots[room.ID] = spot{x: host.x + 46, y: host.y + 34}
			if host.x > mapWidth*2/3 {
				spots[room.ID] = spot{x: host.x - 46, y: host.y + 34}
			}
			continue
		}
		column := p.Stage
		if p.Region%2 == 0 {
			column = 2 - p.Stage
		}
		s := spot{x: 80 + 135*column, y: 44 + rowHeight*(p.Region-1)}
		if ok {
			s.label = []string{"save", "relay", "archive"}[p.Stage]
		}
		spots[room.ID] = s
	}
	return spots, rows
}

// drawMap draws a world for the Owner, as SVG. Rooms are numbered in the order in
// which the Actor first entered them; the page's styles give the colours.
func drawMap(s *world.State) string {
	spots, rows := place(s.Map)
	rooms := s.Map.Pack().Rooms
	var b strings.Builder
	fmt.Fprintf(&b, `<svg class="map" viewBox="0 0 %d %d" role="img" aria-label="The Actor has entered %d of %d rooms, and is in %s.">`,
		mapWidth, rows*rowHeight+16, len(s.Visited), len(rooms), html.EscapeString(s.Map.Room(s.RoomID).Title))
	for row := range rows {
		fmt.Fprintf(&b, `<text class="region" x="14" y="%d">%c</text>`, 49+rowHeight*row, 'B'+row)
	}
	for i, room := range rooms {
		for _, later := range rooms[i+1:] {
			if !leads(room, later.ID) && !leads(later, room.ID) {
				continue
			}
			class, from, to := "way", spots[room.ID], spots[later.ID]
			if slices.Contains(s.Visited, room.ID) && slices.Contains(s.Visited, later.ID) {
				class += " taken"
			}
			fmt.Fprintf(&b, `<line class="%s" x1="%d" y1="%d" x2="%d" y2="%d"/>`, class, from.x, from.y, to.x, to.y)
		}
	}
	for _, room := range rooms {
		at := spots[room.ID]
		class := "room"
		radius := 14
		order := slices.Index(s.Visited, room.ID) + 1
		if p, ok := s.Map.Place(room.ID); ok && p.Stage == world.Annex {
			radius = 10
		}
		if order > 0 {
			class += " entered"
		}
		fmt.Fprintf(&b, `<g class="%s"><title>%s</title>`, class, html.EscapeString(room.Title))
		if room.ID == s.RoomID {
			fmt.Fprintf(&b, `<circle class="here" cx="%d" cy="%d" r="%d"/>`, at.x, at.y, radius+5)
		}
		fmt.Fprintf(&b, `<circle cx="%d" cy="%d" r="%d"/><text class="name" x="%d" y="%d">%s</text>`,
			at.x, at.y, radius, at.x, at.y-23, at.label)
		if order > 0 {
			fmt.Fprintf(&b, `<text class="order" x="%d" y="%d">%d</text>`, at.x, at.y+4, order)
		}
		b.WriteString(`</g>`)
	}
	b.WriteString(`</svg>`)
	return b.String()
}

func leads(from world.Room, to string) bool {
	return slices.ContainsFunc(from.Choices, func(c world.Choice) bool { return c.To == to })
}
