import base64
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from serving import TINY
from support import shop_sales

from tuner.jobs import submit
from tuner.server.queue import Queue
from tuner.server.settings import Settings
from tuner.store.events import Tracked
from tuner.store.folder import Workspace


def test_the_login_in_the_services_uri_deletes_runs_on_that_server_only(tmp_path):
    logins = []

    class EmptyMlflow(BaseHTTPRequestHandler):
        def do_POST(self):
            logins.append(self.headers["Authorization"])
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"{}")

    with HTTPServer(("127.0.0.1", 0), EmptyMlflow) as mlflow:
        threading.Thread(target=mlflow.serve_forever, daemon=True).start()
        address, workspace = f"127.0.0.1:{mlflow.server_port}", Workspace(tmp_path)
        queue = Queue(workspace, Settings(tracking_uri=f"http://ann:secret@{address}/ours"))
        for store in ("ours", "theirs"):
            spec = submit.resolve(TINY | {"tracking_uri": f"http://{address}/{store}"})
            folder = submit.create(workspace, *submit.prepare(shop_sales(), spec))
            with folder.record() as record:
                record.append(Tracked(experiment_id="1", run_id="a"))
            queue.delete(folder)
        mlflow.shutdown()
    assert logins == [f"Basic {base64.b64encode(b'ann:secret').decode()}", None]
