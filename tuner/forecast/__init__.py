"""The one path from members' outputs to the forecast that is scored and shipped."""
