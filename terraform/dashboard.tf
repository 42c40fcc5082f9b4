locals {
  counted = { perSeriesAligner = "ALIGN_SUM", crossSeriesReducer = "REDUCE_SUM" }
  slowest = { perSeriesAligner = "ALIGN_DELTA", crossSeriesReducer = "REDUCE_PERCENTILE_95" }
  largest = { perSeriesAligner = "ALIGN_MAX", crossSeriesReducer = "REDUCE_MAX" }

  charts = [
    { title = "Passes by outcome", series = local.series["reconciles"], how = local.counted, by = ["metric.label.controller", "metric.label.outcome"] },
    { title = "Keys that keep failing", series = local.series["repeated-failures"], how = local.counted, by = ["metric.label.controller", "metric.label.cluster"] },
    { title = "Duration of a pass, 95th percentile", series = local.series["duration"], how = local.slowest, by = ["metric.label.controller"] },
    { title = "Event to done, 95th percentile", series = local.series["delay"], how = local.slowest, by = ["metric.label.controller"] },
    { title = "Shifts", series = local.series["shifts"], how = local.counted, by = ["metric.label.group"] },
    { title = "Shifts with a watch down", series = local.series["troubled-shifts"], how = local.counted, by = ["metric.label.group"] },
    { title = "Age of the backlog", series = local.backlog_age, how = local.largest, by = ["resource.label.subscription_id"] },
    { title = "Dead letters", series = local.dead_letters, how = local.largest, by = ["resource.label.subscription_id"] },
  ]
}

resource "google_monitoring_dashboard" "this" {
  project = var.project

  dashboard_json = jsonencode({
    displayName = "Loopless (${var.name_prefix})"
    gridLayout = {
      columns = "2"
      widgets = [
        for chart in local.charts : {
          title = chart.title
          xyChart = {
            dataSets = [{
              plotType   = "LINE"
              targetAxis = "Y1"
              timeSeriesQuery = {
                timeSeriesFilter = {
                  filter      = chart.series
                  aggregation = merge(chart.how, { alignmentPeriod = "60s", groupByFields = chart.by })
                }
              }
            }]
          }
        }
      ]
    }
  })
}
