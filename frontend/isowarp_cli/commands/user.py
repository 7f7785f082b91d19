from typing import Annotated

import typer

from isowarp_cli.platform_options import DepartmentName, open_database


def command(
    name: Annotated[str | None, typer.Argument(help="The user to create or change. Without it, list all.")] = None,
    department: DepartmentName = None,
    role: Annotated[
        list[str] | None,
        typer.Option(help="uploader, reviewer, auditor, admin or none; repeat for several. Replaces the roles held."),
    ] = None,
    full_name: Annotated[str, typer.Option(help="For a new user: the name shown beside their decisions.")] = "",
    new_password: Annotated[
        bool, typer.Option("--new-password", help="Generate and print a new password, and revoke the user's tokens.")
    ] = False,
    sso_name: Annotated[
        str | None, typer.Option(help="What the identity provider calls them, for single sign-on; empty to unlink.")
    ] = None,
    active: Annotated[bool | None, typer.Option("--activate/--deactivate", help="Allow or stop signing in.")] = None,
    token: Annotated[str | None, typer.Option(help="Create and print an API token with this name.")] = None,
) -> None:
    """Create, change or list users. A department's first user is its admin, and a new department is created."""
    open_database()
    from django.db import transaction

    from isowarp_cli import people
    from isowarp_platform.accounts import services

    if name is None:
        print(*people.listing() or ["There are no users yet; `isowarp user NAME` creates an admin."], sep="\n")
        return
    with transaction.atomic():
        if role or department or not (new_password or token or active is not None or sso_name is not None):
            member, password = people.enrol(name, department, role or [], full_name)
        else:
            member, password = people.find_user(name), ""
        if new_password and not password:
            password = services.generate_password()
            services.set_password(user=None, member=member, password=password)
        if sso_name is not None:
            services.change_user(user=None, member=member, full_name=member.full_name, sso_name=sso_name)
        if active is not None:
            services.set_active(user=None, member=member, active=active)
        secret = token and services.create_token(user=member, name=token, by_command=True)[1]
    print(people.describe(member))
    if password:
        print(f"Password: {password}")
    if secret:
        print(f"Token: {secret}")
