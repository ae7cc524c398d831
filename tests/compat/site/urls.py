from django.http import JsonResponse
from django.urls import path
from django.views.decorators.http import require_POST

from compat.site import housekeeping, reports
from compat.site.models import Report, Sweep
from compat.site.quotes import quote

reports.STYLES.update(loud=str.upper, polite=str.title)


@require_POST
def order_report(request, style):
    report = Report.objects.create(style=style)
    try:
        reports.enqueue("default", reports.write, report.id)
    except reports.NoWorkerError as error:
        report.delete()
        return JsonResponse({"error": str(error)}, status=503)
    return JsonResponse({"id": report.id})


def show_report(request, report_id):
    return JsonResponse(Report.objects.values("state", "text").get(id=report_id))


@require_POST
def order_quote(request, name):
    return JsonResponse({"id": quote.enqueue(name).id})


def show_quote(request, result_id):
    result = quote.get_result(result_id)
    value = result.return_value if result.status == "SUCCESSFUL" else None
    errors = [error.exception_class_path for error in result.errors]
    return JsonResponse({"status": result.status, "value": value, "errors": errors})


def show_housekeeping(request):
    deleted = list(Sweep.objects.order_by("id").values_list("deleted", flat=True))
    return JsonResponse({"deleted": deleted, "booked": len(housekeeping.booked())})


urlpatterns = [
    path("reports/new/<style>", order_report),
    path("reports/<int:report_id>", show_report),
    path("quotes/new/<name>", order_quote),
    path("quotes/<result_id>", show_quote),
    path("housekeeping", show_housekeeping),
]
