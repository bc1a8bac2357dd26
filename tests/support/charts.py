"""A Plotly chart in a browser, used as a reader uses it."""

from playwright.sync_api import expect

_PIXEL_OF = """(plot, [x, y]) => {
  const { xaxis, yaxis } = plot._fullLayout;
  return { x: xaxis._offset + xaxis.d2p(x), y: yaxis._offset + yaxis.d2p(y) };
}"""


def click_at(plot, x, y):
    """Click at a place in the chart's own units, and return the lines of the hover label there."""
    position = plot.evaluate(_PIXEL_OF, [x, y])
    plot.hover(position=position, force=True)
    hover = plot.locator(".hovertext .line")
    expect(hover.first).to_be_visible()
    said = hover.all_text_contents()
    plot.click(position=position, force=True)
    return said
