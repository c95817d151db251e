"""All routes of the API."""

from fastapi import APIRouter

from godotz.web.live.access import lifespan
from godotz.web.rest import answers, outputs, pauses, runs, spend, streams, swarms

router = APIRouter(prefix="/api/v1", lifespan=lifespan, generate_unique_id_function=lambda route: route.name)
for module in (swarms, runs, streams, outputs, answers, pauses, spend):
    router.include_router(module.router)
