"""The style sheet. Its colors are translucent, so that they suit the light and the dark theme."""

STYLE = """<style>
[data-testid="stMainBlockContainer"] { padding: 2.5rem 3rem 4rem; max-width: 90rem }
[data-testid="stSidebarHeader"] { height: 2.5rem; margin: 0 }
[data-testid="stMain"] h1 { font-size: 2rem; padding: 0.5rem 0 }
[data-testid="stMain"] h3 { font-size: 1.25rem; padding: 0.75rem 0 0.6rem }
[data-testid="stMetricValue"] { font-size: 1.9rem }
[data-testid="stMetricLabel"] * { white-space: normal }
[data-testid="stHeader"] { background: none; pointer-events: none }
[data-testid="stHeader"] * { pointer-events: none }
[data-testid="stHeader"] button { pointer-events: auto }
[data-testid="stSidebar"] [data-testid="stDateInput"] * { font-size: 0.8rem }
.ns-text { white-space: pre-wrap; overflow-wrap: anywhere; max-height: 18em; overflow-y: auto }
.ns-title { font-weight: 600 }
.ns-details { font-size: 0.87em; opacity: 0.72; overflow-wrap: anywhere }
.ns-row { display: flex; flex-wrap: wrap; gap: 0.35em 0.5em; align-items: baseline }
.ns-card { display: grid; gap: 0.35em; grid-template-columns: minmax(0, 1fr) }
.ns-badge { font-size: 0.85em; padding: 0.05em 0.65em; border-radius: 1em; background: #8883 }
mark { color: inherit; border-radius: 0.2em }
.ns-positive { background: rgb(59 130 200 / 0.22) }
.ns-negative { background: rgb(226 108 30 / 0.25) }
.ns-mixed { background: rgb(150 110 200 / 0.28) }
.ns-match { background: rgb(250 204 21 / 0.5) }
.ns-table { max-height: 32em; overflow: auto }
.ns-table table { width: 100%; border-collapse: collapse; font-size: 0.9em }
.ns-table th, .ns-table td {
    padding: 0.4em 0.7em; border-bottom: 1px solid #8883; text-align: left; vertical-align: top
}
.ns-table th { opacity: 0.7; font-weight: 600 }
.ns-table .ns-long { overflow-wrap: anywhere; min-width: 12em }
.ns-table .ns-short { white-space: nowrap }
</style>"""
