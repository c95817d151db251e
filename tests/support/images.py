import base64
import io

from PIL import Image


def png(width=8, height=8):
    Image.new("1", (width, height)).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def data_url(content, kind="png"):
    return f"data:image/{kind};base64," + base64.b64encode(content).decode()
