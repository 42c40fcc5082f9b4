output "url" {
  description = "Its run.app address. It is known only once its invokers are granted, so that nothing calls too early."
  value       = google_cloudfunctions2_function.this.service_config[0].uri

  depends_on = [google_cloud_run_service_iam_member.invoker]
}

output "service" {
  description = "How it runs."
  value       = google_cloudfunctions2_function.this.service_config[0]
}

output "invokers" {
  description = "The role of each member who may call it."
  value       = { for it in google_cloud_run_service_iam_member.invoker : it.member => it.role }
}
