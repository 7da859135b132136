package bench

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"math"
	"slices"
	"strings"
)

// The plot's measures, in pixels.
const (
	plotMargin  = 20
	plotHead    = 76
	panelWidth  = 440
	panelHead   = 26
	panelFoot   = 18
	labelWidth  = 100
	barsWidth   = 270
	rowHeight   = 20
	barHeight   = 12
	labelLength = 14 // in characters
)

// The plot brings its own background, so it reads the same on any page.
const (
	paper      = "#ffffff"
	ink        = "#1f2328"
	faintInk   = "#59636e"
	weirColor  = "#6aa9e9"
	relayColor = "#b6bec7"
	peerColor  = "#e8b059"
	floorColor = "#c4232d"
)

type svg struct{ bytes.Buffer }

func (s *svg) rect(x, y, width, height float64, fill string) {
	fmt.Fprintf(s, `<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" fill="%s"/>`+"\n", x, y, width, height, fill)
}

func (s *svg) text(x, y float64, attributes, text string) {
	fmt.Fprintf(s, `<text x="%.1f" y="%.1f" %s>`, x, y, attributes)
	_ = xml.EscapeText(s, []byte(text)) // to memory
	s.WriteString("</text>\n")
}

// Plot draws the CPU per record of each arm that has a process in the middle, as SVG: a
// row of panels for each shape, and a column for each direction.
func (r *Results) Plot() []byte {
	var groups [][]ThroughputRow
	tallest := 0
	for _, group := range r.groups() {
		group = slices.DeleteFunc(slices.Clone(group), func(t ThroughputRow) bool { return t.Arm == Direct })
		groups, tallest = append(groups, group), max(tallest, len(group))
	}
	panelHeight := panelHead + tallest*rowHeight + panelFoot
	width, height := 2*plotMargin+len(directions)*panelWidth, plotHead+(len(groups)+1)/len(directions)*panelHeight

	var s svg
	fmt.Fprintf(&s, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img" `+
		`font-family="Helvetica, Arial, sans-serif" font-size="12" fill="%s">`+"\n<title>CPU per record</title>\n", width, height, ink)
	s.rect(0, 0, float64(width), float64(height), paper)
	s.text(plotMargin, 28, `font-size="16" font-weight="bold"`, "The proxy's CPU per record, in microseconds")
	s.text(plotMargin, 47, `fill="`+faintInk+`"`, r.setting()+". Each panel has its own scale.")
	s.legend(r.Settings.Repeats)
	for i, group := range groups {
		if len(group) > 0 {
			s.panel(float64(plotMargin+i%len(directions)*panelWidth), float64(plotHead+i/len(directions)*panelHeight), group)
		}
	}
	s.WriteString("</svg>\n")
	return s.Bytes()
}

func (s *svg) legend(repeats int) {
	const y, faint = 66, `fill="` + faintInk + `"`
	s.rect(plotMargin, y-10, 20, barHeight, weirColor)
	s.text(plotMargin+26, y, faint, fmt.Sprintf("median of %d", repeats))
	s.whisker(plotMargin+120, plotMargin+140, y-4)
	s.text(plotMargin+146, y, faint, "least to most")
	s.floor(plotMargin+246, y-4)
	s.text(plotMargin+254, y, faint, "floor: the relay, plus the bare cryptography, checksums and compression")
}

func (s *svg) whisker(from, to, y float64) {
	fmt.Fprintf(s, `<path d="M%.1f %.1fv6m0 -3H%.1fm0 -3v6" fill="none" stroke="%s"/>`+"\n", from, y-3, to, ink)
}

func (s *svg) floor(x, y float64) { s.rect(x-1, y-8.5, 2, 17, floorColor) }

func (s *svg) panel(x, y float64, rows []ThroughputRow) {
	s.text(x, y+panelHead-6, `font-weight="bold"`, rows[0].title())
	most := math.SmallestNonzeroFloat32
	for _, t := range rows {
		most = max(most, t.CPU.Max, t.Floor.Median)
	}
	at := func(ns float64) float64 { return x + labelWidth + barsWidth*ns/most }
	for i, t := range rows {
		middle, color := y+panelHead+(float64(i)+0.5)*rowHeight, peerColor
		if throughGateway(t.Arm) {
			color = weirColor
		} else if slices.Contains(Arms, t.Arm) {
			color = relayColor
		}
		s.text(x+labelWidth-8, middle+4, `text-anchor="end"`, shorten(t.Arm))
		s.rect(at(0), middle-barHeight/2, at(t.CPU.Median)-at(0), barHeight, color)
		s.whisker(at(t.CPU.Min), at(t.CPU.Max), middle)
		if t.Floor.Median > 0 {
			s.floor(at(t.Floor.Median), middle)
		}
		s.text(at(max(t.CPU.Max, t.Floor.Median))+6, middle+4, `fill="`+faintInk+`"`, figure(t.CPU.Median/1e3))
	}
}

func shorten(label string) string {
	if runes := []rune(label); len(runes) > labelLength {
		return strings.TrimSpace(string(runes[:labelLength-1])) + "…"
	}
	return label
}
