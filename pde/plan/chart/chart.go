// Package chart draws line charts as SVG. It is Belfry's own, and no part of the offered API.
//
// It is written by hand because gonum/plot would bring fonts, and PDF and image libraries, into the broker.
package chart

import (
	"fmt"
	"slices"

	"github.com/belfry-mq/belfry/wsn/xml"
)

// Chart is some lines over the same values. All numbers are finite, X rises, and no Y is negative.
type Chart struct {
	Title, XLabel, YLabel string
	X                     []float64
	Lines                 []Line
	Marks                 []Mark
}

// Line has a Y for each X of its chart.
type Line struct {
	Name string
	Y    []float64
}

// Mark points something out.
type Mark struct {
	X, Y float64
	Text string
}

// The size of one chart, and the edges of its plot, in pixels.
const (
	width, height            = 760, 330
	left, right, top, bottom = 90, 630, 45, 270
)

// Lines differ in both, for those who cannot tell colours apart.
var (
	colours = []string{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"}
	dashes  = []string{"none", "8 4", "2 3", "10 3 2 3"}
)

// SVG returns a document with the charts one below another.
func SVG(charts ...Chart) []byte {
	var d drawing
	d.printf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif" font-size="13">`, width, height*len(charts))
	d.printf(`<rect width="100%%" height="100%%" fill="white"/>`)
	for i, c := range charts {
		d.printf(`<g transform="translate(0 %d)">`, i*height)
		d.chart(c)
		d.printf(`</g>`)
	}
	d.printf(`</svg>`)
	return d
}

type drawing []byte

func (d *drawing) printf(format string, args ...any) {
	*d = append(fmt.Appendf(*d, format, args...), '\n')
}

func (d *drawing) text(x, y float64, attributes, text string) {
	d.printf(`<text x="%.1f" y="%.1f" %s>%s</text>`, x, y, attributes, xml.AppendText(nil, text))
}

const centred = `text-anchor="middle"`

func (d *drawing) chart(c Chart) {
	highest := 0.0
	for _, line := range c.Lines {
		highest = max(highest, slices.Max(line.Y))
	}
	x, y := newAxis(c.X[0], c.X[len(c.X)-1], left, right), newAxis(0, highest, bottom, top)
	d.text(left, top-18, `font-size="15" font-weight="bold"`, c.Title)
	d.text((left+right)/2, bottom+42, centred, c.XLabel)
	d.text(-(top+bottom)/2.0, 22, centred+` transform="rotate(-90)"`, c.YLabel)
	d.grid(x, y)
	for i, line := range c.Lines {
		stroke := fmt.Sprintf(`fill="none" stroke-width="2" stroke="%s" stroke-dasharray="%s"`, colours[i%len(colours)], dashes[i%len(dashes)])
		var points []byte
		for j, value := range line.Y {
			points = fmt.Appendf(points, " %.1f,%.1f", x.pixel(c.X[j]), y.pixel(value))
		}
		d.printf(`<polyline points="%s" %s/>`, points[1:], stroke)
		legend := top + 10 + 22*i
		d.printf(`<path d="M%d %dh32" %s/>`, right+18, legend, stroke)
		d.text(right+58, float64(legend+4), `text-anchor="start"`, line.Name)
	}
	for _, mark := range c.Marks {
		d.printf(`<circle cx="%.1f" cy="%.1f" r="5" fill="none" stroke="black"/>`, x.pixel(mark.X), y.pixel(mark.Y))
		d.text(x.pixel(mark.X)-6, y.pixel(mark.Y)-8, `text-anchor="end"`, mark.Text)
	}
}

func (d *drawing) grid(x, y axis) {
	for value, label := range x.ticks() {
		d.printf(`<path d="M%.1f %dV%d" stroke="#ddd"/>`, x.pixel(value), top, bottom)
		d.text(x.pixel(value), bottom+19, centred, label)
	}
	for value, label := range y.ticks() {
		d.printf(`<path d="M%d %.1fH%d" stroke="#ddd"/>`, left, y.pixel(value), right)
		d.text(left-8, y.pixel(value)+4, `text-anchor="end"`, label)
	}
	d.printf(`<path d="M%d %dV%dH%d" fill="none" stroke="black"/>`, left, top, bottom, right)
}
